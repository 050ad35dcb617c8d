// Finds the makers' packages, at the versions that scripts/hosts.txt names first.

import { readFileSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const HOSTS = process.env.SANDTRIAL_HOSTS ?? ".hosts";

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
 * @param {RegExp} declaration Its first group is the variable's name.
 * @returns {Promise<any>}
 */
export async function bundled(folder, declaration, files = /\.js$/) {
  for (const name of readdirSync(folder).sort()) {
    const code = files.test(name) ? readFileSync(join(folder, name), "utf8") : "";
    const variable = declaration.exec(code)?.[1];
    if (!variable) continue;
    // The copy has to find what the original imports.
    const moved = code.replaceAll(/(from|import) ?"\.\//g, `$1 "${pathToFileURL(folder)}/`);
    symlinkSync(folder.replace(/(?<=node_modules)\/@.*/, ""), join(tmpdir(), "node_modules"));
    const copy = join(tmpdir(), `${name}.mjs`);
    writeFileSync(copy, `${moved}\nexport default ${variable};`);
    return (await import(copy)).default;
  }
  throw new Error(`nothing in ${folder} matches ${declaration}`);
}
