// Copilot CLI. Its native runtime embeds a catalogue of the user's settings, and a JSON Schema of
// the managed ones.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { homedir } from "node:os";

import { pinned } from "./pinned.mjs";

/** @import { Schema, Source } from "./list.mjs" */

/** @type {Record<string, Schema>} */
const LEAVES = {
  boolean: { type: "boolean" },
  number: { type: "number" },
  string: { type: "string" },
  json: {},
  "string-array": { type: "array", items: { type: "string" } },
  "record-of-boolean": { type: "object", additionalProperties: { type: "boolean" } },
  "record-of-object": { type: "object", additionalProperties: { type: "object" } },
};

/** @returns {Promise<Source>} */
export async function copilot() {
  const { release, json } = embedded('{"path":"sandbox.enabled"', '[{"path":"', "}]");
  /** @type {Schema} */
  const schema = {};
  for (const { path, leafKind, options } of json) {
    const leaf = leafKind === "enum" ? { enum: options } : LEAVES[leafKind];
    if (!leaf) throw new Error(`${path} is of a new kind, ${leafKind}`);
    let at = schema;
    for (const name of path.split(".")) at = (at.properties ??= {})[name] ??= {};
    Object.assign(at, leaf);
  }
  return { artefact: `the settings catalogue in runtime.node of ${release}`, schema };
}

/** @returns {Promise<Source>} */
export async function copilotManaged() {
  const id = '"$id": "https://github.com/schemas/copilot/managed-settings/';
  const { release, json } = embedded(id, "{", "\n}");
  return { artefact: `the managed settings schema in runtime.node of ${release}`, schema: json };
}

/**
 * The JSON document around a landmark, given the text with which it opens and closes.
 * @type {(landmark: string, open: string, close: string) => { release: string, json: any }}
 */
function embedded(landmark, open, close) {
  const { folder, release } = pinned("@github/copilot");
  const platform = `linux-${process.arch}`;
  // The executable unpacks itself on its first run.
  execFileSync(`${folder}-${platform}/copilot`, ["--no-auto-update", "--version"]);
  const unpacked = `${homedir()}/.cache/copilot/pkg/${platform}`;
  const [version] = readdirSync(unpacked);
  const runtime = readFileSync(`${unpacked}/${version}/prebuilds/${platform}/runtime.node`);
  const at = runtime.indexOf(landmark);
  if (at < 0) throw new Error(`${release} no longer holds ${landmark}`);
  const end = runtime.indexOf(close, at) + close.length;
  return {
    release,
    json: JSON.parse(runtime.toString("utf8", runtime.lastIndexOf(open, at), end)),
  };
}
