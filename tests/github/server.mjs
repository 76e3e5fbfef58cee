// A scripted GitHub Enterprise on loopback, for the repository acme/app, whose git is a bare repository that the test names.
// Every request and every reply must fit GitHub's description, or the file `faults` says why not.
// A test steers it with `POST /script/NAME`.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { operationOf, refusalOf, replyOf } from "./description.mjs";

const git = (...words) => execFileSync("git", ["-C", state.git, ...words], { encoding: "utf8" }).trim();
const ACCESS = { robot: "write", writer: "write", triager: "read" };
const REPOSITORY = { id: 7, created_at: "2020-01-01T00:00:00Z", html_url: "https://github.example/acme/app" };

const state = { items: [], statuses: [], runs: [], requests: [], git: "", token: "", skew: 0, refusal: null, lose: "" };
let lastId = 1000;
const clock = () => new Date(Date.now() + state.skew * 1000);
const now = () =>
  clock()
    .toISOString()
    .replace(/\.\d+Z/, "Z");
const item = (number) => state.items[number - 1];
const touch = (number, changes) => Object.assign(item(number), changes, { updated_at: now() });

function create(kind, fields) {
  const number = state.items.length + 1;
  const html_url = `${REPOSITORY.html_url}/${kind}/${number}`;
  state.items.push({ number, html_url, state: "open", labels: [], events: [], comments: [], reviews: [], notes: [] });
  return touch(number, fields);
}

function label({ number, by, name = "drover" }) {
  item(number).events.push({
    id: ++lastId,
    event: "labeled",
    actor: { login: by },
    label: { name },
    created_at: now(),
  });
  return touch(number, { labels: [{ name }] });
}

function comment({ number, by, body }) {
  touch(number).comments.push({ id: ++lastId, user: { login: by }, body, created_at: now(), updated_at: now() });
  return item(number).comments.at(-1);
}

const pick = (from, names) => Object.fromEntries(names.split(" ").map((name) => [name, from[name]]));
const common = (it) => ({ ...pick(it, "number html_url state title body updated_at"), user: { login: it.by } });
const asIssue = (it) => ({ ...common(it), labels: it.labels, ...(it.branch && { pull_request: {} }) });
const headsOf = () =>
  Object.fromEntries(
    git("for-each-ref", "--format=%(refname:short) %(objectname)")
      .split("\n")
      .map((it) => it.split(" ")),
  );
const asPull = (it, heads = headsOf()) => ({
  ...common(it),
  ...pick(it, "merged_at merge_commit_sha"),
  head: { ref: it.branch, sha: heads[it.branch], repo: { id: it.fork ?? REPOSITORY.id } },
  base: { ref: it.base, repo: { id: REPOSITORY.id } },
});
const inFull = (it) => ({ ...asPull(it), mergeable: it.mergeable ?? null });
const page = (all, { page = 1, per_page = 30 }) => all.slice((page - 1) * per_page, page * per_page);

/** By the description's `operationId`. Each returns a status and the fields that matter. */
const operations = {
  "meta/get": () => [200, {}],
  "repos/get": () => [200, { ...REPOSITORY, permissions: { admin: false, pull: true, push: true } }],
  "repos/get-collaborator-permission-level": ({ username }) => [200, { permission: ACCESS[username] ?? "none" }],
  "issues/list-for-repo": (query) => {
    const fits = (it) => it.state === query.state && it.labels.some(({ name }) => name === query.labels);
    return [200, page(state.items.filter(fits), query).map(asIssue)];
  },
  "issues/get": ({ issue_number }) => (item(issue_number).deleted ? [410, {}] : [200, asIssue(item(issue_number))]),
  "issues/update": ({ issue_number }, body) => [200, asIssue(touch(issue_number, body))],
  "issues/list-events": (query) => [200, page(item(query.issue_number).events, query)],
  "issues/list-comments": (query) => [200, page(item(query.issue_number).comments, query)],
  "issues/create-comment": ({ issue_number }, { body }) => [201, comment({ number: issue_number, by: "robot", body })],
  "pulls/list": (query) => {
    const fits = (it) =>
      it.branch && [it.state, "all"].includes(query.state) && [undefined, `acme:${it.branch}`].includes(query.head);
    const heads = headsOf();
    return [200, page(state.items.filter(fits).reverse(), query).map((it) => asPull(it, heads))];
  },
  // It does not refuse a second one from the same branch, as GitHub would while the first is open.
  "pulls/create": (_, { head, base, title, body }) => {
    git("rev-parse", "--verify", `refs/heads/${head}`);
    return [201, inFull(create("pull", { branch: head, base, title, body, by: "robot" }))];
  },
  "pulls/get": ({ pull_number }) => (item(pull_number).deleted ? [404, {}] : [200, inFull(item(pull_number))]),
  "pulls/update": ({ pull_number }, body) =>
    item(pull_number).sealed ? [422, { message: "Validation Failed" }] : [200, inFull(touch(pull_number, body))],
  "pulls/list-reviews": (query) => [200, page(item(query.pull_number).reviews, query)],
  "pulls/list-review-comments": (query) => [200, page(item(query.pull_number).notes, query)],
  "pulls/merge": ({ pull_number }, { sha, commit_title, commit_message }) => {
    const { branch, base, mergeable } = item(pull_number);
    if (!mergeable) throw new Error("a merge was asked for before GitHub had found it possible");
    if (item(pull_number).protected) return [405, { message: "At least 2 approving reviews are required" }];
    if (sha !== headsOf()[branch]) return [409, { message: "Head branch was modified" }];
    const [tree, message] = [git("merge-tree", "--write-tree", base, sha), `${commit_title}\n\n${commit_message}`];
    const commit = git("commit-tree", tree, "-p", base, "-m", message);
    git("update-ref", `refs/heads/${base}`, commit);
    touch(pull_number, { state: "closed", merged_at: now(), merge_commit_sha: commit });
    return [200, { sha: commit, merged: true }];
  },
  "repos/get-combined-status-for-ref": (query) => {
    const statuses = state.statuses.filter(({ sha }) => sha === query.ref).map(({ fields }) => fields);
    return [200, { state: "pending", statuses: page(statuses, query) }];
  },
  "checks/list-for-ref": (query) => {
    const latest = new Map(
      state.runs.filter((run) => run.head_sha === query.ref).map((run) => [`${run.check_suite?.id} ${run.name}`, run]),
    );
    return [200, { check_runs: page([...latest.values()], query) }];
  },
  "actions/download-job-logs-for-workflow-run": () => [302, undefined, { location: `${address()}/log` }],
};

const headOf = (number) => headsOf()[item(number).branch];
const script = {
  set: (fields) => void Object.assign(state, fields),
  state: () => state,
  issue: ({ labeller, count = 1, ...fields }) =>
    Array.from({ length: count }, () => label({ number: create("issues", fields).number, by: labeller })).at(-1),
  label,
  comment,
  change: ({ number, ...changes }) => touch(number, changes),
  status: ({ number, ...fields }) =>
    void state.statuses.push({ sha: headOf(number), fields: { id: ++lastId, ...fields } }),
  run: ({ number, ...fields }) => void state.runs.push({ id: ++lastId, head_sha: headOf(number), ...fields }),
  review: ({ number, by, notes = [], ...fields }) => {
    const id = ++lastId;
    touch(number).reviews.push({ id, user: { login: by }, commit_id: headOf(number), ...fields });
    item(number).notes.push(...notes.map((note) => ({ pull_request_review_id: id, ...note })));
  },
};

function answer(request, body) {
  if (request.url.startsWith("/script/")) return [200, script[request.url.slice("/script/".length)](body) ?? null];
  if (request.url === "/log") {
    if (request.headers.authorization) throw new Error("the token was sent to the logs' server");
    return [200, state.log];
  }
  if (!request.url.startsWith("/api/v3/") || !request.headers["user-agent"]) throw new Error("GitHub would refuse it");
  const url = new URL(request.url.slice("/api/v3".length), address());
  const { operation, parameters } = operationOf(request.method, url, body);
  const record = { operation: operation.operationId, at: Date.now(), counted: true, method: request.method };
  state.requests.push(record);
  if (record.operation !== "meta/get") {
    if (request.headers.authorization !== `Bearer ${state.token}`) return [401, refusalOf("Bad credentials")];
    record.refused = Boolean(state.refusal);
    if (state.refusal) return [state.refusal.status, refusalOf(state.refusal.message), state.refusal.headers];
  }
  const [status, fields, headers] = operations[record.operation](parameters, body);
  const reply = replyOf(operation, status, fields);
  if (state.lose === record.operation) return void (state.lose = "");
  if (request.method !== "GET" || status !== 200) return [status, reply, headers];
  const etag = `W/"${createHash("sha1").update(JSON.stringify(reply)).digest("hex")}"`;
  record.counted = request.headers["if-none-match"] !== etag;
  return record.counted ? [200, reply, { etag }] : [304, undefined, { etag }];
}

const server = createServer(async (request, response) => {
  let text = "";
  for await (const piece of request.setEncoding("utf8")) text += piece;
  try {
    const [status, reply, headers] = answer(request, text ? JSON.parse(text) : undefined) ?? [];
    if (!status) return void response.destroy();
    response.writeHead(status, { date: clock().toUTCString(), "x-github-request-id": "0", ...headers });
    response.end(typeof reply === "string" ? reply : JSON.stringify(reply));
  } catch (error) {
    appendFileSync("faults", `${request.method} ${request.url}: ${error.message}\n`);
    response.writeHead(500).end();
  }
});
const address = () => `http://127.0.0.1:${server.address().port}`;
server.keepAliveTimeout = 0;
server.listen(0, "127.0.0.1", () => console.log(address()));
