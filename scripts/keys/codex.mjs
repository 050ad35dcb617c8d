// Codex ships no schema of its files, so its own parser is asked. The app server reads them afresh
// for each request, and says what it cannot read.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

import { pinned } from "./pinned.mjs";
import { STRANGER, infer } from "./serde.mjs";

/** @import { Source } from "./list.mjs" */

const OPAQUE = [
  "(apps|desktop|hooks|marketplaces|notice|otel|plugins|tui|browser_use|computer_use|gateway|application)",
  "profiles\\.\\*\\.(features|tools|tui)",
  "features\\.(?!network_proxy$)\\w+",
  "(mcp_servers|model_providers)\\.\\*\\.(auth|aws|gateway_oauth|identity|oauth|tools)",
  ".*\\.mitm",
];
const opaque = new RegExp(`^(${OPAQUE.join("|")})$`);

// Members of maps that Codex does not echo.
const PROFILES = { [STRANGER]: { filesystem: { glob_scan_max_depth: null } } };
const UNECHOED = { agents: { max_threads: null }, permissions: PROFILES };
const UNECHOED_REQUIREMENTS = { permissions: { ...PROFILES, filesystem: null, network: null } };
// Names that are no constant of their own in the executable. The parser has the last word on them.
const UNLISTED_NAMES = ["experimental_network", "remote_sandbox_config"];

export function codex() {
  return ask(`${homedir()}/.codex/config.toml`, "config/read");
}

export function codexRequirements() {
  return ask("/etc/codex/requirements.toml", "configRequirements/read");
}

/** @type {(file: string, method: string) => Promise<Source>} */
async function ask(file, method) {
  const { folder, release } = pinned("@openai/codex");
  const vendor = `${folder}-linux-${process.arch}/vendor`;
  const executable = `${vendor}/${readdirSync(vendor)[0]}/bin/codex`;
  const { names, words } = vocabulary(executable);
  mkdirSync(dirname(file), { recursive: true });
  const listed = execFileSync(executable, ["features", "list"], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const features = Object.fromEntries((listed.match(/^\w+/gm) ?? []).map((name) => [name, null]));
  const server = spawn(executable, ["app-server"], { stdio: ["pipe", "pipe", "ignore"] });
  const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
  /** @type {(method: string, params: object) => Promise<any>} */
  const call = async (method, params) => {
    server.stdin.write(`${JSON.stringify({ id: 1, method, params })}\n`);
    for (;;) {
      const reply = JSON.parse((await replies.next()).value);
      if (reply.id === 1) return reply;
    }
  };
  try {
    await call("initialize", { clientInfo: { name: "vendor-keys", version: "1" } });
    const read = async (/** @type {any} */ document) => {
      // Without a default, it will not show the permission profiles that it has read.
      const entries = Object.entries({ default_permissions: ":workspace", ...document });
      writeFileSync(file, entries.map(pair).join("\n"));
      const { error, result } = await call(method, {});
      const echo = result?.config ? { ...result.config, features } : {};
      return { error: error?.message ?? "", echo };
    };
    const schema = await infer({
      read,
      hints: method === "config/read" ? UNECHOED : UNECHOED_REQUIREMENTS,
      names,
      words,
      opaque,
    });
    return {
      artefact: `what the parser of ${release} accepts in ${file.split("/").pop()}`,
      schema,
      opaque,
    };
  } finally {
    server.kill();
  }
}

/** @type {(entry: [string, any]) => string} */
function pair([name, value]) {
  return `${JSON.stringify(name)} = ${toml(value)}`;
}

/** @type {(value: any) => string} */
function toml(value) {
  if (Array.isArray(value)) return `[${value.map(toml)}]`;
  return typeof value === "object" ? `{${Object.entries(value).map(pair)}}` : JSON.stringify(value);
}

/**
 * What a key or a word might be called: the string constants of the executable, among which are
 * serde's lists of fields, and the names and words of the app server's protocol.
 * @param {string} executable
 */
function vocabulary(executable) {
  const names = new Set(UNLISTED_NAMES);
  const bytes = readFileSync(executable);
  // A constant is an address and a length, and the linker has made each such address a file offset.
  const cells = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2);
  for (let at = 0; at + 3 < cells.length; at += 2) {
    const start = cells[at];
    const length = cells[at + 2];
    if (cells[at + 1] || cells[at + 3] || length > 64 || start < 4096) continue;
    const text = bytes.toString("latin1", start, start + length);
    if (/^[a-z][a-z0-9_]+$/.test(text)) names.add(text);
  }
  const words = new Set(["limited"]);
  execFileSync(
    executable,
    ["app-server", "generate-json-schema", "--experimental", "--out", tmpdir()],
    { stdio: "ignore" },
  );
  JSON.parse(
    readFileSync(`${tmpdir()}/codex_app_server_protocol.schemas.json`, "utf8"),
    (key, value) => {
      names.add(key.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
      if (key === "enum" && Array.isArray(value))
        for (const word of value) if (/^[a-z]+$/.test(word)) words.add(word);
      return value;
    },
  );
  return { names: [...names].filter((name) => /^[a-z]\w+$/.test(name)), words: [...words] };
}
