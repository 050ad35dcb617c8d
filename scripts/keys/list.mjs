// Flattens a JSON Schema into a list of keys: a comment that names the source, then sorted lines of
// PATH, KINDS and perhaps MARKS, with tabs between them.
//
// PATH   Dotted. `*` is any other member of a table, and `[]` an item of a list.
// KINDS  Joined by `|`: flag, number, text, null, table, list, any, and "words" in quotes.
//        Nothing is listed below `any`.
// MARKS  Joined by `,`: required, constrained (the maker checks more than the kind), and
//        closed (the maker refuses members that are not listed).

/**
 * @typedef {object} Schema The part of JSON Schema that the makers use.
 * @property {string | string[]} [type]
 * @property {unknown[]} [enum]
 * @property {unknown} [const]
 * @property {Schema[]} [anyOf]
 * @property {Schema[]} [oneOf]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema | boolean} [additionalProperties]
 * @property {string[]} [required]
 * @property {Schema} [items]
 * @property {string} [$ref]
 * @property {Record<string, Schema>} [$defs]
 * @property {boolean} [constrained] Ours, for a check that is code.
 */

/**
 * @typedef {object} Source
 * @property {string} artefact
 * @property {Schema} schema
 * @property {RegExp} [opaque] Paths whose insides are left out, since they are large or free-form.
 */

/** @type {Record<string, string>} */
const KINDS = {
  boolean: "flag",
  integer: "number",
  number: "number",
  string: "text",
  null: "null",
  object: "table",
  array: "list",
};
const CHECK = /^(constrained|pattern|format|propertyNames|(exclusiveM|m)(in|ax)[a-zA-Z]*)$/;

/** @param {Source} source */
export function format({ artefact, schema: root, opaque }) {
  /** @type {string[]} */
  const lines = [];

  /** @type {(schema: Schema) => Schema[]} */
  const alternatives = (schema) => {
    if (schema.$ref) {
      const target = root.$defs?.[schema.$ref.replace("#/$defs/", "")];
      if (!target) throw new Error(`cannot follow ${schema.$ref}`);
      return alternatives(target);
    }
    const union = schema.anyOf ?? schema.oneOf;
    if (!union || schema.properties) return [schema];
    const { type, constrained } = schema;
    return union.flatMap((one) => alternatives({ type, constrained, ...one }));
  };

  /** @type {(path: string, schemas: Schema[], required: boolean) => void} */
  const visit = (path, schemas, required) => {
    const all = schemas.flatMap(alternatives);
    const kinds = new Set(all.flatMap(kindsOf));
    const tables = all.filter((one) => kindsOf(one).includes("table"));
    const isOpaque = opaque?.test(path);
    const marks = Object.entries({
      closed:
        !isOpaque && tables.length && tables.every((one) => one.additionalProperties === false),
      constrained: (isOpaque && (tables.length || kinds.has("list"))) || all.some(isConstrained),
      required,
    }).flatMap(([mark, applies]) => (applies ? [mark] : []));
    const shown = [...kinds].filter((kind) => !(kinds.has("text") && kind.startsWith('"')));
    const columns = [path, kinds.has("any") ? "any" : shown.sort().join("|"), marks.join(",")];
    if (path && kinds.size) lines.push(columns.join("\t").trimEnd());
    if (kinds.has("any")) return;

    const member = (/** @type {string} */ name) => (path ? `${path}.${name}` : name);
    const lists = all.filter((one) => kindsOf(one).includes("list"));
    if (lists.length)
      visit(`${path}[]`, isOpaque ? [{}] : lists.map((one) => one.items ?? {}), false);
    if (isOpaque) return tables.length ? visit(member("*"), [{}], false) : undefined;
    for (const name of new Set(tables.flatMap((one) => Object.keys(one.properties ?? {})))) {
      if (/[.*[\s]/.test(name)) throw new Error(`a path cannot spell ${member(name)}`);
      const isRequired = tables.every((one) => one.required?.includes(name));
      visit(
        member(name),
        tables.flatMap((one) => one.properties?.[name] ?? []),
        isRequired,
      );
    }
    const others = tables.flatMap(otherMembers);
    if (others.length) visit(member("*"), others, false);
  };

  visit("", [root], false);
  if (!lines.length) throw new Error(`found no keys in ${artefact}`);
  return [`# ${artefact}`, ...lines.sort()].join("\n");
}

/** @param {Schema} schema */
function valuesOf(schema) {
  return "const" in schema ? [schema.const] : schema.enum;
}

/** @type {(schema: Schema) => string[]} */
function kindsOf(schema) {
  const kind = (/** @type {unknown} */ value) =>
    typeof value === "string"
      ? JSON.stringify(value)
      : KINDS[value === null ? "null" : typeof value];
  const types = [schema.type ?? (schema.properties ? "object" : "any")].flat();
  return valuesOf(schema)?.map(kind) ?? types.map((type) => KINDS[type] ?? "any");
}

/** @param {Schema} schema */
function isConstrained(schema) {
  return (
    schema.type === "integer" ||
    valuesOf(schema)?.some((value) => value !== null && typeof value !== "string") ||
    Object.entries(schema).some(([word, value]) => CHECK.test(word) && (value ?? false) !== false)
  );
}

/**
 * A table that names its members and merely puts up with others is no map.
 * @type {(table: Schema) => Schema[]}
 */
function otherMembers({ properties = {}, additionalProperties: others = true }) {
  if (others === false) return [];
  const schema = others === true ? {} : others;
  const isFree = kindsOf(schema).includes("any") && !(schema.anyOf ?? schema.oneOf ?? schema.$ref);
  return isFree && Object.keys(properties).length ? [] : [schema];
}
