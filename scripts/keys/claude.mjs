// Claude Code, from the typings of its SDK. Version 0.3.N of the SDK goes with Claude Code 2.1.N.

import { createRequire } from "node:module";

import { HOSTS, pinned } from "./pinned.mjs";

/** @import { Schema, Source } from "./list.mjs" */

/** @returns {Promise<Source>} */
export async function claude() {
  /** @type {typeof import("typescript")} */
  const ts = createRequire(`${HOSTS}/typescript/`)("typescript");
  const { folder, release } = pinned("@anthropic-ai/claude-agent-sdk");
  const file = `${folder}/sdk.d.ts`;
  const program = ts.createProgram([file], {
    strict: true,
    noResolve: true,
    lib: ["lib.es5.d.ts"],
  });
  const checker = program.getTypeChecker();
  const settings = program
    .getSourceFile(file)
    ?.statements.find((one) => ts.isInterfaceDeclaration(one) && one.name.text === "Settings");
  if (!settings) throw new Error(`${release} declares no Settings`);

  /** @type {(type: import("typescript").Type) => Schema} */
  const fromType = (type) => {
    const is = (/** @type {number} */ flags) => (type.flags & flags) !== 0;
    const { Any, BooleanLike, Never, Null, Number, String, Undefined, Unknown } = ts.TypeFlags;
    if (is(Any | Unknown)) return {};
    if (is(Never | Undefined)) return { enum: [] };
    if (is(BooleanLike)) return { type: "boolean" };
    if (is(Null | Number | String)) return { type: checker.typeToString(type) };
    if (type.isLiteral()) return { const: type.value };
    if (type.isUnion()) return { anyOf: type.types.map(fromType) };
    const item = checker.isArrayLikeType(type) && type.getNumberIndexType();
    if (item)
      return { type: "array", items: fromType(item), constrained: checker.isTupleType(type) };
    const members = type.getProperties();
    const others = type.getStringIndexType();
    return {
      type: "object",
      properties: Object.fromEntries(
        members.map((one) => [one.name, fromType(checker.getTypeOfSymbol(one))]),
      ),
      required: members
        .filter((one) => !(one.flags & ts.SymbolFlags.Optional))
        .map((one) => one.name),
      additionalProperties: others && fromType(others),
    };
  };
  return {
    artefact: `Settings in sdk.d.ts of ${release}`,
    schema: fromType(checker.getTypeAtLocation(settings)),
    opaque: /^(hooks|modelPricing|[a-zA-Z]+Marketplaces)$/,
  };
}
