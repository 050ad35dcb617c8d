// A query through the Claude Agent SDK, behind the gate.
// usage: node claude.ts PROMPT
import { spawn } from "node:child_process";
import { query, type SpawnOptions, type SpawnedProcess } from "@anthropic-ai/claude-agent-sdk";

const POLICY = ["--mode", "workspace-write"];

/** Starts the SDK's own command line, if the policy is proved with it. */
function gated({ command, args, cwd, env, signal }: SpawnOptions): SpawnedProcess {
  const words = ["run", "claude", "--bin", command, ...POLICY, "--", ...args];
  return spawn("sandtrial", words, { cwd, env, signal, stdio: ["pipe", "pipe", "inherit"] });
}

const options = { spawnClaudeCodeProcess: gated, allowedTools: ["Bash"], maxTurns: 10 };
for await (const message of query({ prompt: process.argv[2] ?? "", options })) {
  if (message.type === "result" && message.subtype === "success") console.log(message.result);
}
