// A turn through the Codex SDK, behind the gate.
// usage: node codex.ts PROMPT
import { fileURLToPath } from "node:url";
import { Codex, type Thread } from "@openai/codex-sdk";

// The SDK takes a program and no arguments, so the policy is in this script.
const codexPathOverride: string = fileURLToPath(new URL("gated-codex", import.meta.url));

const thread: Thread = new Codex({ codexPathOverride }).startThread({
  sandboxMode: "workspace-write",
  workingDirectory: process.cwd(),
  approvalPolicy: "never",
  networkAccessEnabled: false,
  webSearchMode: "disabled",
});
console.log((await thread.run(process.argv[2] ?? "")).finalResponse);
