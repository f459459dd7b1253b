import js from '@eslint/js';
import globals from 'globals';

export default [
  {ignores: ['build/']},
  js.configs.recommended,
  {rules: {eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error'}},
  {files: ['tests/**'], languageOptions: {globals: globals.node}},
  {files: ['web/**', 'tests/browser/**'], languageOptions: {globals: globals.browser}},
  {
    files: ['web/**'],
    rules: {
      'max-len': ['error', 120],
      'no-restricted-properties': ['error', ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map(
        (property) => ({property, message: 'Names from a profile must stay text.'}))],
    },
  },
];
