// tsc knows Node's globals, and reports any name that is not defined.
module.exports = [
  require("@eslint/js").configs.recommended,
  ...require("typescript-eslint").configs.recommended,
  { rules: { "no-undef": "off" } },
];
