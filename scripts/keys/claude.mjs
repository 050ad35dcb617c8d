// Claude Code, from its SDK. Version 0.3.N of the SDK goes with Claude Code 2.1.N.
// The SDK's `Settings` typings are generated from the zod schema that it bundles, but lose its
// checks and leave out some keys, so the schema itself is read.

import { pinned, bundled } from "./pinned.mjs";

/** @import { Source } from "./list.mjs" */

/** The bundle is minified: this finds the name of the function that builds the whole schema. */
const WHOLE_SCHEMA = /([\w$]+)=[\w$]+\(\(\)=>[\w$]+\(\)\.whole\(\)\)/;

/** @returns {Promise<Source>} */
export async function claude() {
  const { folder, release } = pinned("@anthropic-ai/claude-agent-sdk");
  const zod = await import(`${folder}/../../zod/v4/index.js`);
  const settings = (await bundled(folder, WHOLE_SCHEMA, /^core-.*\.mjs$/))();
  const schema = zod.toJSONSchema(settings, {
    io: "input",
    unrepresentable: "any",
    override: (/** @type {any} */ { zodSchema, jsonSchema }) => {
      if (zodSchema._zod.def.checks?.length) jsonSchema.constrained = true;
      // Every record says this, even of keys that may be any text.
      if (Object.keys(jsonSchema.propertyNames ?? {}).length === 1) delete jsonSchema.propertyNames;
    },
  });
  const opaque = /^(hooks|modelPricing|policyHelpers|[a-zA-Z]+Marketplaces)$/;
  return { artefact: `the settings schema in ${release}`, schema, opaque };
}
