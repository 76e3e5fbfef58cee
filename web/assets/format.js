// Numbers, times and commands, as people read them.

import { now } from "./api.js";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { day: "2-digit", month: "short" });

/** @param {string | number} time */
export const clock = (time) => CLOCK.format(new Date(time));

/** @param {string} time */
export const dayAndTime = (time) => `${DAY.format(new Date(time))} ${clock(time)}`;

/** @param {number} value */
export const number = (value) => WHOLE.format(value);

/** @param {string | number} time */
export const date = (time) => DATE.format(new Date(time));

/**
 * A first word that is a path is left as it is.
 * @param {string} text
 */
export const capital = (text) => text.replace(/^[a-z](?=[a-z-]*(?:[ ,]|$))/, (letter) => letter.toUpperCase());

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {string} text
 * @param {number} most
 */
export function clip(text, most) {
  return text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const parts = [
    `${Math.floor(seconds / 86400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  if (first < 0) return "0s";
  const shown = parts.slice(first, first + (parseInt(parts[first]) < 10 ? 2 : 1));
  return shown.filter((part) => !part.startsWith("0")).join(" ");
}

/** @param {string} time */
export function relative(time) {
  const age = now() - Date.parse(time);
  if (Math.abs(age) < 1000) return "just now";
  return age > 0 ? `${duration(age)} ago` : `in ${duration(-age)}`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} amount The board counts in millionths. */
export const dollars = (amount) => `$${amount < 0.01 ? amount.toFixed(6).replace(/0{1,4}$/, "") : amount.toFixed(2)}`;

/** @param {number} tokens */
export const tokenCount = (tokens) => `${COMPACT.format(tokens)} tokens`;

/**
 * Empty if nothing was spent.
 * @param {import("../types.js").Spend} spent
 */
export function spend({ tokens, cost_usd }) {
  return [cost_usd && dollars(cost_usd), tokens && tokenCount(tokens)].filter(Boolean).join(" · ");
}

/** @param {string} commit */
export const shortCommit = (commit) => commit.slice(0, 12);

/** @param {string[]} words */
export function commandLine(words) {
  if (words.length === 3 && words[0] === "/bin/sh" && words[1] === "-c") return words[2];
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/**
 * Why a task is blocked, without the output that it may quote: the page shows the log itself.
 * @param {string} reason
 */
export const gist = (reason) => capital(reason.split("\nIts output ended:\n")[0]);
