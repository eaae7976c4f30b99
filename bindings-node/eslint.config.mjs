// Run from the repository's root, so that it also covers the tests, examples and benchmarks.

import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const globals = Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((it) => [it, false]));

export default defineConfig(
  { extends: [js.configs.recommended], languageOptions: { globals } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
