// Finds the makers' packages, at the versions that scripts/hosts.txt names first.

import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

export const HOSTS = process.env.SANDTRIAL_HOSTS ?? ".hosts";

/** @param {string} name An npm package. */
export function pinned(name) {
  const lines = readFileSync(new URL("../hosts.txt", import.meta.url), "utf8").split("\n");
  const line = lines.find((one) => one.includes(` ${name}@`));
  if (!line) throw new Error(`scripts/hosts.txt does not pin ${name}`);
  const folder = join(HOSTS, line.split(" ")[0], "node_modules", name);
  const { version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return { folder, release: `${name} ${version}` };
}

/**
 * Loads a variable that a bundle keeps to itself, from the first of its files that declares it.
 * @param {string} folder
 * @param {string} variable
 * @returns {Promise<any>}
 */
export async function bundled(folder, variable) {
  for (const name of readdirSync(folder)
    .filter((one) => one.endsWith(".js"))
    .sort()) {
    const code = readFileSync(join(folder, name), "utf8");
    if (!code.includes(`\nvar ${variable} = `)) continue;
    const moved = code.replaceAll(/(from|import) ?"\.\//g, `$1 "${pathToFileURL(folder)}/`);
    const copy = join(tmpdir(), `${name}.mjs`);
    writeFileSync(copy, `${moved}\nexport default ${variable};`);
    return (await import(copy)).default;
  }
  throw new Error(`nothing in ${folder} declares ${variable}`);
}
