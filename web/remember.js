// Keeps the last result of a function.

/**
 * Skips the work while the arguments stay the same.
 *
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} work
 * @returns {(...values: Arguments) => Result}
 */
export function remember(work) {
  /** @type {{values: Arguments, result: Result} | undefined} */
  let last;
  return (...values) => {
    if (!last || last.values.some((value, i) => value !== values[i])) last = {values, result: work(...values)};
    return last.result;
  };
}
