// The scales of a chart of averages with their spread.

export interface Point {
  label: string;
  mean: number;
  spread: number;
}

/** Round values, evenly apart, from below the lowest whisker to above the highest. Costs are never negative. */
export function levels(points: Point[]): number[] {
  const low = Math.max(0, Math.min(...points.map(({ mean, spread }) => mean - spread)));
  const high = Math.max(...points.map(({ mean, spread }) => mean + spread));
  // A difference of under a tenth must not fill the chart, and labels must differ in the digits that they show.
  const least = Math.max(high - low, high / 10) / 4 || 1;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
  const [first, last] = [Math.max(0, Math.ceil(low / step) - 1), Math.floor(high / step) + 1];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}
