// Prints one list of keys or, with no argument, the names of the lists.
// scripts/vendor-keys runs it.

import { claude } from "./claude.mjs";
import { codex, codexRequirements } from "./codex.mjs";
import { copilot, copilotManaged } from "./copilot.mjs";
import { gemini, qwen } from "./gemini.mjs";
import { format } from "./list.mjs";
import { srt } from "./zod.mjs";

const LISTS = new Map([
  ["claude", claude],
  ["codex", codex],
  ["codex-requirements", codexRequirements],
  ["copilot", copilot],
  ["copilot-managed", copilotManaged],
  ["gemini", gemini],
  ["qwen", qwen],
  ["srt", srt],
]);

const name = process.argv[2];
const derive = LISTS.get(name);
if (derive) {
  console.log(format(await derive()));
} else if (name) {
  console.error(`there is no list named ${name}: try ${[...LISTS.keys()].join(", ")}`);
  process.exitCode = 2;
} else {
  console.log([...LISTS.keys()].join("\n"));
}
