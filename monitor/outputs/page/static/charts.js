// The charts. Chart.js draws on a canvas, so its legends and tooltips are text by nature.

const TIME_STEPS = [
  ...[1, 5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 28, 56, 91, 182, 365].map((n) => n * DAY),
];
const TICK_PIXELS = 85;

function colour(name, opacity = 1) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return Chart.helpers.color(hex).alpha(opacity).rgbString();
}

const points = (xs, ys) => xs.map((x, place) => ({ x, y: ys[place] }));

function line(data, name, style = {}) {
  const colours = { borderColor: colour(name), backgroundColor: colour(name, 0.16) };
  return { data, ...colours, borderWidth: 2, borderJoinStyle: "round", pointRadius: 0, ...style };
}

const guide = (data, style = {}) =>
  line(data, "quiet", { borderWidth: 1.25, borderDash: [5, 4], pointHoverRadius: 0, ...style });
const diagonal = () => guide(points([0, 1], [0, 1]));

function axis(title, { ticks, ...options } = {}) {
  return {
    type: "linear",
    title: { display: Boolean(title), text: title, color: colour("quiet"), padding: 0 },
    ticks: { color: colour("quiet"), maxTicksLimit: 6, maxRotation: 0, ...ticks },
    grid: { color: colour("line"), tickLength: 5 },
    border: { display: false },
    ...options,
  };
}

const unitSquare = (x, y) => ({ x: axis(x, { min: 0, max: 1 }), y: axis(y, { min: 0, max: 1 }) });

// Draw a chart, or only its note if there is none.
function draw(id, chart) {
  const canvas = byId(id);
  fill(`${id}-note`, chart.note);
  canvas.parentElement.hidden = !chart.datasets;
  const present = Chart.getChart(canvas);
  if (!chart.datasets) return present?.destroy();
  const { type, data, options } = configured(chart);
  if (present) Object.assign(present, { data, options }).update();
  else new Chart(canvas, { type, data, options });
}

// `tip` gives the lines of the tooltip for a point of the first dataset, and datasets with a label
// are in the legend.
function configured({ type = "line", datasets, scales, tip }) {
  const options = {
    animation: false,
    maintainAspectRatio: false,
    locale: "en",
    interaction: { mode: "firstDataset" },
    scales,
    plugins: {
      legend: {
        display: datasets.some((dataset) => dataset.label),
        onClick: null,
        align: "end",
        labels: {
          color: colour("quiet"),
          boxWidth: 16,
          boxHeight: 8,
          filter: (item) => item.text,
        },
      },
      tooltip: {
        displayColors: false,
        callbacks: { title: () => "", label: ({ dataIndex }) => tip(dataIndex).filter(Boolean) },
      },
    },
  };
  return { type, data: { datasets }, options };
}

// The pointer picks the point of the first dataset that is nearest along the x axis.
Chart.Interaction.modes.firstDataset = (chart, event) => {
  const { x } = Chart.helpers.getRelativePosition(event, chart);
  const distance = (item) => Math.abs(item.element.x - x);
  return chart
    .getDatasetMeta(0)
    .data.map((element, index) => ({ element, index, datasetIndex: 0 }))
    .filter((item) => !item.element.skip)
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, 1);
};

function timeAxis(min, max, timed) {
  if (!timed) return axis("row", { min, max, ticks: { includeBounds: false, precision: 0 } });
  let step;
  const label = (time) => {
    const { day, minute, second } = utc(time);
    return step >= DAY || time % DAY === 0 ? day : step >= MINUTE ? minute : second;
  };
  const afterBuildTicks = (scale) => {
    const least = ((max - min) * TICK_PIXELS) / Math.max(scale.chart.width - 50, TICK_PIXELS);
    step = TIME_STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
    scale.ticks = [];
    const last = max - least / 2; // a later label would be cut off by the edge
    for (let n = Math.ceil(min / step); n * step <= last; n++) scale.ticks.push({ value: n * step });
  };
  const ticks = { callback: label, autoSkip: false };
  return axis("prediction time (UTC)", { min, max, afterBuildTicks, ticks });
}

// Periods as blocks, between two shares of the chart's height. An outline keeps the shortest visible.
function blocks(label, periods, [low, high], name, opacity, borderWidth) {
  const data = periods.flatMap(([from, to]) =>
    points([from, from, to, to, to], [low, high, high, low, null]),
  );
  const style = { backgroundColor: colour(name, opacity), borderColor: colour(name, 0.55) };
  const block = { label, yAxisID: "periods", fill: { value: low }, borderWidth, ...style };
  return periods.length ? [line(data, name, block)] : [];
}

// Periods in order, with those that overlap made one. Several classes or segments may fire at once.
function united(periods) {
  const merged = [];
  for (const [from, to] of [...periods].sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  return merged;
}

function without(periods, others) {
  const cut = (rest, [low, high]) =>
    rest.flatMap(([from, to]) => [
      [from, Math.min(to, low)],
      [Math.max(from, high), to],
    ]).filter(([from, to]) => from < to);
  return others.reduce(cut, periods);
}

function alertBlocks(alerts, wait, start, end) {
  const spans = (alerts, from, to) =>
    united(
      alerts
        .map((alert) => [Math.max(from(alert), start), Math.min(to(alert), end)])
        .filter(([from, to]) => from <= to),
    );
  const fired = (alert) => alert.fired_at ?? alert.began_at;
  const resolved = (alert) => alert.ended_at ?? end;
  const drops = alerts.filter((a) => a.kind === "auc_drop" && a.wait === wait && isTotal(a));
  const drifts = alerts.filter((alert) => alert.kind === "score_drift");
  const labels = alerts.filter((alert) => alert.kind === "label_drift" && alert.wait === wait);
  const ratios = alerts.filter((alert) => alert.kind === "calibration_drift" && alert.wait === wait);
  const parts = alerts.filter((a) => a.kind === "auc_drop" && a.wait === wait && !isTotal(a));
  const began = (alert) => alert.began_at;
  const firing = spans(drops, fired, resolved);
  const unnoticed = without(spans(drops, began, fired), firing);
  return [
    ...blocks("alert firing", firing, [0, 1], "bad", 0.17, 1),
    ...blocks("drop before the alert", unnoticed, [0, 1], "bad", 0.07, 0),
    ...blocks("score drift", spans(drifts, fired, resolved), [0, 0.025], "warn", 0.6, 1),
    ...blocks("label drift", spans(labels, began, resolved), [0.035, 0.06], "labels", 0.45, 1),
    ...blocks("calibration drift", spans(ratios, began, resolved), [0.07, 0.095], "other", 0.45, 1),
    ...blocks("drop in a version or segment", spans(parts, fired, resolved), [0.975, 1], "bad", 0.5, 1),
  ];
}

// The line is broken where nothing was counted for far longer than between the points around.
function withBreaks(history) {
  const { time } = history;
  const steps = time.slice(1).map((next, n) => next - time[n]);
  const breaksAfter = time.map((_, n) => {
    const around = steps.slice(Math.max(n - 10, 0), n + 10).sort((a, b) => a - b);
    return steps[n] > Math.max(10 * around[around.length >> 1], (time.at(-1) - time[0]) / 20);
  });
  const broken = (column, name) =>
    column.flatMap((value, n) => (breaksAfter[n] ? [value, name === "time" ? value : null] : [value]));
  return Object.fromEntries(Object.entries(history).map(([name, c]) => [name, broken(c, name)]));
}

const pairsIn = (window) => window.positives + window.negatives;

function historyChart(chosen, totals, alerts, range, timed) {
  // The AUC of all pairs so far hides a drop, so a window that slides is drawn over it.
  const slides = (other) => other.wait === chosen.wait && pairsIn(other) < pairsIn(chosen);
  const total = (chosen.window === "all" && totals.find(slides)) || chosen;
  const history = withBreaks(total.history);
  const end = history.time.at(-1);
  if (end === undefined) return { note: "The line starts with the first AUC." };
  // One point before the range, so that the line enters from the edge.
  const first = Math.max(history.time.findIndex((time) => time >= end - range) - 1, 0);
  const columns = ["time", "auc", "lower", "upper", "baseline", "usual_lower", "usual_upper"];
  const [time, auc, lower, upper, baseline, usualLower, usualUpper] = columns.map((column) =>
    history[column].slice(first),
  );
  const start = Math.min(Math.max(time[0], end - range), end - 1);
  // The wide intervals of a window that has just begun to fill would flatten all the rest.
  const latest = [lower, upper, usualLower, usualUpper].map((column) => column.at(-1));
  const levels = [...auc, ...baseline, ...latest].filter((y) => y !== null);
  const min = Math.max(Math.floor(Math.min(...levels) * 50 - 0.75) / 50, 0);
  const max = Math.min(Math.ceil(Math.max(...levels) * 50 + 0.75) / 50, 1);
  const biased = history.biased.slice(first);
  const isAlone = ({ dataIndex: n }) => (auc[n - 1] ?? auc[n + 1] ?? null) === null;
  const hasBaseline = baseline.some((level) => level !== null);
  const soFar = line(points(chosen.history.time, chosen.history.auc), "other", {
    label: "all pairs so far",
    borderWidth: 1.25,
  });
  return {
    datasets: [
      line(points(time, auc), "accent", {
        label: total === chosen ? "AUC" : windowName({ window: total.window }),
        backgroundColor: colour("accent"),
        segment: { borderDash: ({ p1DataIndex }) => (biased[p1DataIndex] ? [3, 3] : undefined) },
        pointRadius: (point) => (isAlone(point) ? 3 : 0),
      }),
      line(points(time, lower), "accent", { borderWidth: 0 }),
      line(points(time, upper), "accent", { label: "95% interval", borderWidth: 0, fill: "-1" }),
      guide(points(time, baseline), {
        label: hasBaseline ? "baseline" : "",
        backgroundColor: "transparent",
      }),
      line(points(time, usualLower), "quiet", { borderWidth: 0, pointHoverRadius: 0 }),
      line(points(time, usualUpper), "quiet", {
        label: usualUpper.some((level) => level !== null) ? "usual range" : "",
        borderWidth: 0,
        fill: "-1",
      }),
      ...(total === chosen ? [] : [soFar]),
      ...alertBlocks(alerts, total.wait, start, end),
    ],
    scales: {
      x: timeAxis(start, end, timed),
      y: axis("", { min, max, ticks: { includeBounds: false, maxTicksLimit: 8 } }),
      periods: { axis: "y", type: "linear", display: false, min: 0, max: 1 },
    },
    tip: (n) => [
      moment(time[n], timed),
      `AUC ${fixed(auc[n])} (${interval({ lower: lower[n], upper: upper[n] })})`,
      baseline[n] !== null && `baseline ${fixed(baseline[n])}`,
      usualLower[n] !== null &&
        `usual range ${interval({ lower: usualLower[n], upper: usualUpper[n] })}`,
    ],
    note: [
      total.wait && `A prediction is counted ${total.wait} after it is made. `,
      `The line ends at ${moment(end, timed)}, with the last pairs that were counted.`,
      biased.some(Boolean) && " Where it is dotted, trouble with the labels biases it.",
      Object.keys(total.classes).length > 0 && " It is the mean of the classes' AUCs.",
    ],
  };
}

const thresholdTip = (curves, n) => [
  `scores from ${brief(curves.thresholds[n])}`,
  `recall ${percent(curves.recall[n])}`,
  `precision ${percent(curves.precision[n])}`,
  `false positives ${percent(curves.false_positive_rate[n])}`,
];

function rocChart(curves, auc) {
  const data = points([0, ...curves.false_positive_rate], [0, ...curves.recall]);
  return {
    datasets: [line(data, "accent", { fill: "origin", clip: 2 }), diagonal()],
    scales: unitSquare("false positive rate", "true positive rate"),
    tip: (n) => (n ? thresholdTip(curves, n - 1) : ["nothing flagged"]),
    note: `The shaded area is the AUC, ${fixed(auc)}. The diagonal is chance.`,
  };
}

function precisionChart(curves, averagePrecision) {
  const chance = curves.precision.at(-1);
  const data = points([0, ...curves.recall], [curves.precision[0], ...curves.precision]);
  return {
    datasets: [
      line(data, "accent", { stepped: "after", clip: 2 }),
      guide(points([0, 1], [chance, chance])),
    ],
    scales: unitSquare("recall", "precision"),
    tip: (n) => thresholdTip(curves, Math.max(n - 1, 0)),
    note: [
      averagePrecision !== null && `Average precision ${fixed(averagePrecision)}. `,
      `Guessing earns the positive rate, ${brief(chance)}.`,
    ],
  };
}

function calibrationChart({ reliability_by_quantile: bins, calibration_error: error }, severalClasses) {
  if (!bins) return { note: "The scores are not probabilities, so there is nothing to calibrate." };
  const data = bins.map((bin) => ({ x: bin.mean_score, y: bin.positive_rate }));
  const highest = Math.max(...data.flatMap(({ x, y }) => [x, y]));
  const max = Math.min(Number((1.15 * highest).toPrecision(2)) || 1, 1);
  const [x, y] = severalClasses ? ["top score", "share right"] : ["mean score", "positive rate"];
  return {
    datasets: [
      line(data, "accent", { pointRadius: 3, backgroundColor: colour("accent"), clip: 5 }),
      guide(points([0, max], [0, max])),
    ],
    scales: { x: axis(x, { min: 0, max }), y: axis(y, { min: 0, max }) },
    tip: (n) => [
      plural(bins[n].pairs, "pair"),
      `${x} ${fixed(data[n].x)}`,
      `${y} ${fixed(data[n].y)}`,
    ],
    note: [
      severalClasses && "This is of each pair's top score, whichever its class. ",
      "Each point is about a tenth of the pairs. On the diagonal, scores come true as often as they say.",
      ` Calibration error ${fixed(error)}.`,
    ],
  };
}

function scoresChart({ histogram_edges: edges, positives, negatives }, [inside, outside]) {
  const middles = positives.map((_, n) => edges[n] / 2 + edges[n + 1] / 2);
  const bars = (label, counts, name) => ({
    label,
    data: points(
      middles,
      counts.map((number) => number / sum(counts)),
    ),
    backgroundColor: colour(name, 0.6),
    grouped: false,
    barPercentage: 1,
    categoryPercentage: 1,
  });
  const [min, max] = [edges[0], edges.at(-1)];
  if (min === max) return { note: `Every score is ${min}.` };
  const x = axis("score", { min, max, offset: false, ticks: { includeBounds: false } });
  x.grid.offset = false;
  return {
    type: "bar",
    datasets: [bars(inside, positives, "accent"), bars(outside, negatives, "other")],
    scales: {
      x,
      y: axis("share of the class", { ticks: { callback: (share) => `${brief(100 * share)}%` } }),
    },
    tip: (n) => [
      `${brief(edges[n])} to ${brief(edges[n + 1])}`,
      `${inside}: ${count(positives[n])}`,
      `${outside}: ${count(negatives[n])}`,
    ],
    note: `Pairs: ${count(sum(positives))} ${inside}, ${count(sum(negatives))} ${outside}.`,
  };
}

// By the id of its canvas, each plot's title and chart.
function plots(total, className) {
  const curves = total.curves[className];
  const several = Object.keys(total.classes).length > 0;
  const names = several ? [className, "the rest"] : ["positive", "negative"];
  return {
    roc: ["ROC curve", rocChart(curves, several ? total.classes[className].auc : total.auc)],
    precision: [
      "Precision and recall",
      precisionChart(curves, several ? null : total.average_precision),
    ],
    calibration: [several ? "Calibration of the top score" : "Calibration", calibrationChart(total, several)],
    scores: ["Scores by class", scoresChart(curves, names)],
  };
}
