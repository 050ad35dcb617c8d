// Schemas of zod 3, and srt, whose settings are one.

import { pinned } from "./pinned.mjs";

/** @import { Schema, Source } from "./list.mjs" */

/** @returns {Promise<Source>} */
export async function srt() {
  const { folder, release } = pinned("@anthropic-ai/sandbox-runtime");
  const module = await import(`${folder}/dist/sandbox/sandbox-config.js`);
  const schema = fromZod(module.SandboxRuntimeConfigSchema);
  return { artefact: `SandboxRuntimeConfigSchema of ${release}`, schema };
}

/** @type {(type: any) => Schema} */
export function fromZod(type) {
  const def = type._def;
  const constrained = Boolean(def.checks?.length || def.minLength || def.maxLength);
  switch (def.typeName) {
    case "ZodBoolean":
    case "ZodNull":
    case "ZodNumber":
    case "ZodString":
      return { type: def.typeName.slice(3).toLowerCase(), constrained };
    case "ZodAny":
    case "ZodUnknown":
      return {};
    case "ZodNever":
    case "ZodUndefined":
      return { enum: [] };
    case "ZodLiteral":
      return { const: def.value };
    case "ZodEnum":
      return { enum: def.values };
    case "ZodDefault":
    case "ZodOptional":
      return fromZod(def.innerType);
    case "ZodNullable":
      return { anyOf: [fromZod(def.innerType), { type: "null" }] };
    case "ZodEffects":
      return {
        ...fromZod(def.schema),
        ...(def.effect.type !== "preprocess" && { constrained: true }),
      };
    case "ZodDiscriminatedUnion":
    case "ZodUnion":
      return { anyOf: def.options.map(fromZod) };
    case "ZodArray":
      return { type: "array", items: fromZod(def.type), constrained };
    case "ZodTuple":
      return { type: "array", items: { anyOf: def.items.map(fromZod) }, constrained: true };
    case "ZodRecord":
      return {
        type: "object",
        additionalProperties: fromZod(def.valueType),
        constrained: fromZod(def.keyType).constrained,
      };
    case "ZodObject": {
      const members = Object.entries(type.shape);
      const hasOthers = def.catchall._def.typeName !== "ZodNever";
      return {
        type: "object",
        properties: Object.fromEntries(members.map(([name, one]) => [name, fromZod(one)])),
        required: members.filter(([, one]) => !one.isOptional()).map(([name]) => name),
        additionalProperties: hasOthers ? fromZod(def.catchall) : def.unknownKeys !== "strict",
      };
    }
    default:
      throw new Error(`cannot read a ${def.typeName}`);
  }
}
