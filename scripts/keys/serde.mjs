// Infers a schema from the way that a serde parser answers trial documents.

/** @import { Schema } from "./list.mjs" */

/**
 * @typedef {object} Parser
 * @property {(document: unknown) => Promise<{ error: string, echo: any }>} read
 * @property {object} hints A document with the members of maps that no echo shows.
 * @property {string[]} names What a member might be called.
 * @property {string[]} words What an enum that will not list its words might accept.
 * @property {RegExp} opaque Paths whose insides are not wanted.
 */

// Any other error comes from a check that follows parsing, so the shape was right.
const WRONG_SHAPE = /invalid (type:|value:|length)|unknown (variant|field)|did not match|wanted /;
/** A value that only a free-form member accepts. */
const MISFIT = [[[1.5]], 1.5];
/** Stands for any member of a map. */
export const STRANGER = "a_name_of_ours";

/** @param {Parser} parser */
export async function infer({ read, hints, names, words, opaque }) {
  /** @type {Set<string>} */
  const found = new Set();
  /** @type {(() => Promise<void>)[]} */
  const later = [];

  /**
   * @param {string} path
   * @param {(value: unknown) => unknown} place Makes a document with a value at the path.
   * @param {(document: any) => any} pick Finds that value again.
   * @returns {Promise<Schema>}
   */
  async function describe(path, place, pick) {
    const error = async (/** @type {unknown} */ value) => (await read(place(value))).error;
    const accepts = async (/** @type {unknown} */ value) => !WRONG_SHAPE.test(await error(value));
    if (path && (await accepts(MISFIT))) return {};
    /** @type {(name: string, label?: string) => Promise<Schema>} */
    const member = (name, label = name) =>
      describe(
        path ? `${path}.${label}` : label,
        (value) => place({ [name]: value }),
        (document) => pick(document)?.[name],
      );

    /** @type {(candidates: string[]) => Promise<string[]>} */
    const refusing = async (candidates) => {
      const complaint = await error(Object.fromEntries(candidates.map((name) => [name, MISFIT])));
      if (candidates.length === 1) return WRONG_SHAPE.test(complaint) ? candidates : [];
      // A complaint of another sort may hide the one that we are after.
      if (!complaint || complaint === (await error({}))) return [];
      const half = candidates.length >> 1;
      return [
        ...(await refusing(candidates.slice(0, half))),
        ...(await refusing(candidates.slice(half))),
      ];
    };

    /** @returns {Promise<Schema>} */
    const table = async () => {
      if (opaque.test(path)) return { type: "object" };
      const echoed = Object.keys(pick((await read(place({}))).echo) ?? {});
      /** @type {Record<string, Schema>} */
      const properties = {};
      const complaint = await error({ [STRANGER]: MISFIT });
      /** @type {Schema | boolean} */
      let others = true;
      let members;
      if (complaint.includes(`unknown field \`${STRANGER}\``)) {
        [others, members] = [false, expected(complaint)];
      } else if (!WRONG_SHAPE.test(complaint)) {
        members = await refusing([...new Set([...echoed, ...names])]);
      } else {
        others = await member(STRANGER, "*");
        if (others.anyOf?.length === 0) {
          // A closed table in an untagged enum names nothing. Try each name that turns up elsewhere.
          later.push(async () => {
            for (const name of [...found]) {
              let isMember = false;
              for (const value of [true, "/a", "full", {}])
                isMember ||= await accepts({ [name]: value });
              if (isMember) properties[name] = await member(name);
            }
          });
          return { type: "object", properties };
        }
        members = [...echoed, ...Object.keys(pick(hints) ?? {})].filter(
          (name) => name !== STRANGER,
        );
      }
      for (const name of new Set(members)) {
        found.add(name);
        properties[name] = await member(name);
      }
      const required = [];
      for (let given = {}; ;) {
        const name = /missing field `(\w+)`/.exec(await error(given))?.[1] ?? "";
        if (!properties[name] || name in given || !required.push(name)) break;
        given = { ...given, [name]: example(properties[name]) ?? {} };
      }
      return { type: "object", properties, required, additionalProperties: others };
    };
    if (!path) return table();

    /** @type {Schema[]} */
    const anyOf = [];
    if (await accepts(true)) anyOf.push({ type: "boolean" });
    if (await accepts(1)) anyOf.push({ type: (await accepts(1.5)) ? "number" : "integer" });
    const complaint = await error(`/${STRANGER}`);
    if (!WRONG_SHAPE.test(complaint)) anyOf.push({ type: "string" });
    const isListed = complaint.includes("unknown variant");
    const isUntagged = complaint.includes("did not match") && !anyOf.length;
    for (const word of isListed ? expected(complaint) : isUntagged ? words : []) {
      if (await accepts(word)) anyOf.push({ const: word });
      else if (isListed)
        anyOf.push({ properties: { [word]: await member(word) }, additionalProperties: false });
    }
    // A struct also accepts a list of its values, which nobody writes.
    if (!isListed && (await accepts({}))) {
      anyOf.push(await table());
    } else if (await accepts([])) {
      const items = opaque.test(path)
        ? {}
        : await describe(
            `${path}[]`,
            (value) => place([value]),
            () => undefined,
          );
      anyOf.push({ type: "array", items });
    }
    return { anyOf };
  }
  const schema = await describe(
    "",
    (value) => value,
    (document) => document,
  );
  for (const finish of later) await finish();
  return schema;
}

/** The names that a message lists after "expected". @param {string} message */
function expected(message) {
  const list = /expected (.*)/.exec(message)?.[1] ?? "";
  return [...list.matchAll(/`([^`]+)`/g)].map((match) => match[1]);
}

/** A value of the right shape. @type {(schema: Schema) => unknown} */
function example(schema) {
  const first = schema.anyOf?.[0];
  const values = { boolean: true, integer: 1, number: 1, string: "/a", array: [], object: {} };
  return first?.const ?? Object.entries(values).find(([type]) => type === first?.type)?.[1];
}
