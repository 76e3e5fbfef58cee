// GitHub's published OpenAPI description: finding a request's operation, checking both ways, and filling in replies.

import Ajv from "ajv";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const file = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
const description = JSON.parse(readFileSync(file, "utf8"));
const ajv = new Ajv({ strict: false, validateFormats: false });
const compiled = new Map();

const resolve = (node) =>
  node.$ref ? resolve(node.$ref.split("/").reduce((at, key) => (key === "#" ? at : at[key]), description)) : node;

/** OpenAPI 3.0 lets any schema be `nullable`, which JSON Schema writes in another way. */
function asJsonSchema(schema, isRequest) {
  const { nullable, properties, items, required, type, enum: values, allOf, anyOf, oneOf } = resolve(schema);
  const each = (schemas) => schemas?.map((it) => asJsonSchema(it, isRequest));
  const entries = Object.entries(properties ?? {}).map(([name, it]) => [name, asJsonSchema(it, isRequest)]);
  const plain = {
    type,
    required,
    enum: values,
    properties: Object.fromEntries(entries),
    additionalProperties: !(isRequest && properties),
    items: items && asJsonSchema(items, isRequest),
    allOf: each(allOf),
    anyOf: each(anyOf ?? oneOf),
  };
  return nullable ? { anyOf: [{ type: "null" }, plain] } : plain;
}

function check(what, schema, value, isRequest) {
  if (!compiled.has(schema)) compiled.set(schema, ajv.compile(asJsonSchema(schema, isRequest)));
  const validate = compiled.get(schema);
  if (!validate(value)) throw new Error(`${what}: ${ajv.errorsText(validate.errors).slice(0, 500)}`);
}

/** `given`, with a blank for each required field that it leaves out. A field that the schema lacks is an error. */
export function filled(schema, given) {
  const { nullable, properties, items, required = [], type, enum: values, allOf, anyOf, oneOf } = resolve(schema);
  if (given === null || (given === undefined && nullable)) return null;
  const choices = allOf ?? anyOf ?? oneOf;
  if (choices)
    return filled(
      choices.find((it) => typeof given !== "object" || resolve(it).properties),
      given,
    );
  if (type === "array") return (given ?? []).map((item) => filled(items, item));
  if (!properties) return given ?? values?.[0] ?? { string: "", boolean: false, object: {} }[type] ?? 0;
  const names = [...new Set([...required, ...Object.keys(given ?? {})])];
  const unknown = names.find((name) => !properties[name]);
  if (unknown) throw new Error(`GitHub has no field ${unknown} there`);
  return Object.fromEntries(names.map((name) => [name, filled(properties[name], given?.[name])]));
}

const routes = Object.entries(description.paths)
  .filter(([path]) => path === "/meta" || path.startsWith("/repos/{owner}/{repo}"))
  .map(([path, item]) => ({ item, pattern: new RegExp(`^${path.replace(/{(\w+)}/g, "(?<$1>[^/]+)")}$`) }));

/** The operation that a request is for, with its parameters. It throws unless the description allows the request. */
export function operationOf(method, url, body) {
  const route = routes.find(({ item, pattern }) => item[method.toLowerCase()] && pattern.test(url.pathname));
  if (!route) throw new Error("GitHub has no such operation");
  const operation = route.item[method.toLowerCase()];
  const inPath = Object.entries(route.pattern.exec(url.pathname).groups ?? {});
  const parameters = {};
  for (const [name, text] of [...inPath.map(([name, it]) => [name, decodeURIComponent(it)]), ...url.searchParams]) {
    const schema = operation.parameters?.map(resolve).find((it) => it.name === name)?.schema;
    if (!schema) throw new Error(`it takes no parameter ${name}`);
    parameters[name] = resolve(schema).type === "integer" ? Number(text) : text;
    check(name, schema, parameters[name], true);
  }
  if (body || operation.requestBody?.required) {
    check("its body", operation.requestBody.content["application/json"].schema, body, true);
  }
  return { operation, parameters };
}

/** The whole reply that has the fields `given`. It throws unless the description allows that. */
export function replyOf(operation, status, given) {
  if (!operation.responses[status]) throw new Error(`it never answers ${status}`);
  const schema = resolve(operation.responses[status]).content?.["application/json"]?.schema;
  if (!schema) return undefined;
  const reply = filled(schema, given);
  check("its reply", schema, reply, false);
  return reply;
}

/** Any operation may refuse a token or a rate, though the description does not list that with each. */
export function refusalOf(message) {
  const schema = description.components.schemas["basic-error"];
  check("its refusal", schema, { message }, false);
  return { message };
}
