import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

const markup = "/^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/";

export default typescript.config(
  { ignores: ["dist", "test-results", "eslint.config.js"] },
  js.configs.recommended,
  typescript.configs.strictTypeChecked,
  { files: ["src/**"], ...hooks.configs["recommended-latest"] },
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "no-restricted-syntax": [
        "error",
        { selector: `[name=${markup}]`, message: "Text from a trace is never markup." },
      ],
    },
  },
  {
    // The generator writes every request in one form.
    files: ["src/api/types.ts"],
    rules: { "@typescript-eslint/no-redundant-type-constituents": "off" },
  },
);
