// Gemini CLI, and Qwen Code, which began as a fork of it.

import { bundled, pinned } from "./pinned.mjs";
import { fromZod } from "./zod.mjs";

/** @import { Schema, Source } from "./list.mjs" */

/** @returns {Promise<Source>} */
export async function gemini() {
  const { folder, release } = pinned("@google/gemini-cli");
  return {
    artefact: `settingsZodSchema of ${release}`,
    schema: fromZod(await bundled(`${folder}/bundle`, /^var (settingsZodSchema) = /m)),
    opaque: /^(hooks|modelConfigs|ui\.customThemes)$/,
  };
}

/** @returns {Promise<Source>} */
export async function qwen() {
  const { folder, release } = pinned("@qwen-code/qwen-code");
  const properties = await bundled(`${folder}/chunks`, /^var (SETTINGS_SCHEMA) = /m);
  return {
    artefact: `SETTINGS_SCHEMA of ${release}`,
    schema: fromDefinition({ type: "object", properties }),
    opaque: /^(hooks|model\.generationConfig|ui\.customThemes)$/,
  };
}

/**
 * Qwen Code's definitions are nearly JSON Schema. A member says for itself that it is required.
 * @type {(definition: any) => Schema}
 */
function fromDefinition(definition) {
  const { type, options, items, properties = {}, additionalProperties: others } = definition;
  if (definition.jsonSchemaOverride) return definition.jsonSchemaOverride;
  if (type === "enum") return { enum: options.map((/** @type {any} */ option) => option.value) };
  const members = Object.entries(properties);
  return {
    ...definition,
    items: items && fromDefinition(items),
    properties: Object.fromEntries(members.map(([name, one]) => [name, fromDefinition(one)])),
    required: members.filter(([, one]) => one.required === true).map(([name]) => name),
    additionalProperties: typeof others === "object" ? fromDefinition(others) : others,
  };
}
