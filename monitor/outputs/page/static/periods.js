// The AUC by day, week, month or quarter: as a table, and as a file for a spreadsheet.

const MOST_PERIODS = 16; // before the table is folded
const PERIODS_ACROSS = 6; // on paper
const CSV_NAMES = ["model", "version", "segment", "wait"];
const CSV_FIGURES = [
  ...["positives", "negatives", "auc", "lower", "upper", "biased", "partial", "widened"],
  ...["gini", "ks", "psi", "mean_score", "positive_rate", "positive_rate_lower", "positive_rate_upper"],
  ...["calibration_ratio", "calibration_ratio_lower", "calibration_ratio_upper"],
];
const MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";
// What a spreadsheet might take for a formula, a number, a truth value or a date.
const LOOKS_LIKE_A_VALUE = new RegExp(
  `^(\\P{L}|(true|false|nan|inf|infinity)\\s*$|(${MONTHS})[a-z]*[^a-z]*\\d)`,
  "iu",
);

const partName = ({ version, segment }) => (version ? `version ${version}` : segment);

const classesOf = (periods) => [...new Set(periods.flatMap((p) => Object.keys(p.class_auc ?? {})))];

function periodColumns(periods) {
  const classes = classesOf(periods);
  const ofClass = (name) => [`AUC of ${name}`, (period) => fixed(period.class_auc[name])];
  const counts = classes.length
    ? { pairs: STREAM_COLUMNS.pairs, "of the rarest class": (period) => count(period.positives) }
    : { positives: (period) => count(period.positives), negatives: (period) => count(period.negatives) };
  return {
    from: (period) => unbroken(utc(period.start).day),
    through: (period) => unbroken(utc(period.end - 1).day),
    [classes.length ? "mean AUC" : "AUC"]: (period) => fixed(period.auc) || "none",
    "95% interval": STREAM_COLUMNS["95% interval"],
    ...Object.fromEntries(classes.map(ofClass)),
    ...counts,
    labels: (period) => period.biased && badge("warn", "biased"),
    counted: (period) => period.partial && badge("warn", "in part"),
  };
}

const isOff = (period) =>
  period.mean_score < period.positive_rate_lower || period.mean_score > period.positive_rate_upper;

const VALIDATION_COLUMNS = {
  Gini: (period) => fixed(period.gini),
  KS: (period) => fixed(period.ks),
  PSI: (period) => fixed(period.psi),
  predicted: (period) => rate(period.mean_score),
  observed: (period) => rate(period.positive_rate),
  "exact 95%": (period) => unbroken(span(period.positive_rate_lower, period.positive_rate_upper, rate)),
  ratio: (period) =>
    period.calibration_ratio && [period.calibration_ratio.toFixed(2), isOff(period) && quiet(" outside")],
};

function referenceNote([first]) {
  if (!first?.psi_reference) return null;
  const [start, end] = first.psi_reference.map((time) => Date.parse(time) / 1000);
  return quiet(`The PSI is against the pairs from ${utc(start).day} through ${utc(end - 1).day}.`);
}

// On paper, each version and segment in turn.
function validation(periods, chosen) {
  const shown = isOnPaper() ? periods : periods.filter((period) => partName(period) === chosen);
  const columns = {
    of: (period) => isOnPaper() && (named(partName(period) || "total")),
    from: (period) => unbroken(utc(period.start).day),
    ...VALIDATION_COLUMNS,
  };
  const title = "Stability and calibration by period";
  return element(
    "section",
    { class: "card validation" },
    element("h3", {}, title, chosen && [": ", named(chosen)]),
    folded(title, shown, columns, undefined, MOST_PERIODS),
    isOnPaper() ? quiet("Each PSI is against the first period of its own rows.") : referenceNote(shown),
  );
}

function periodsTable({ name, detail }, wait) {
  const periods = detail.periods.filter((period) => period.wait === wait);
  if (!periods.length) return null;
  const parts = groupBy(periods, partName);
  const chosen = parts.has(choices().part) && !isOnPaper() ? choices().part : "";
  const option = (part) => {
    const value = new URLSearchParams({ ...choices(), model: name, part });
    return element("option", { value, ...(part === chosen && { selected: "" }) }, part || "total");
  };
  const controls = !isOnPaper() && [
    parts.size > 1 &&
      element("select", { "aria-label": "Version or segment" }, [...parts.keys()].sort().map(option)),
    element("button", { id: "save" }, "Save as CSV"),
  ];
  const title = "AUC by period";
  const ranking = element(
    "section",
    { class: "card periods" },
    element(
      "div",
      { class: "heading" },
      element("h3", {}, title, isOnPaper() && wait && `: wait ${wait}`),
      element("div", { class: "choices" }, controls),
    ),
    folded(title, parts.get(chosen) ?? [], periodColumns(periods), undefined, MOST_PERIODS),
    isOnPaper() && sideBySide(periods.filter((period) => !isTotal(period))),
  );
  return [ranking, validation(periods, chosen)];
}

// Paper has no menu, so there each version and segment is a row, with a few periods across.
function sideBySide(periods) {
  const starts = [...groupBy(periods, (period) => period.start)].sort(([a], [b]) => a - b);
  const tables = [];
  while (starts.length) {
    const some = starts.splice(0, PERIODS_ACROSS);
    const columns = some.map(([start]) => [
      utc(start).day,
      ([, own]) => {
        const period = own.find((period) => period.start === start);
        return period && [
          fixed(period.auc) || "none",
          period.biased && quiet(" biased"),
          period.partial && quiet(" in part"),
          below(unbroken(interval(period))),
        ];
      },
    ]);
    const rows = groupBy(some.flatMap(([, alike]) => alike), partName);
    const names = { "version or segment": ([part]) => named(part) };
    tables.push(table([...rows].sort(), { ...names, ...Object.fromEntries(columns) }));
  }
  return tables.length > 0 && [element("h4", {}, "Versions and segments, by the first day of the period"), tables];
}

// Quotes do not keep a cell from being read as a value, but an apostrophe before it does.
function csvText(name) {
  return `"${LOOKS_LIKE_A_VALUE.test(name) ? "'" : ""}${name.replaceAll('"', '""')}"`;
}

function savePeriods(models) {
  const iso = (time) => `${utc(time).day}T${utc(time).second}Z`;
  const classes = classesOf(models.flatMap(({ detail }) => detail.periods));
  const rows = models.flatMap(({ detail }) =>
    detail.periods.map((period) => [
      ...CSV_NAMES.map((key) => (key === "wait" ? period.wait : csvText(period[key]))),
      ...[period.start, period.end].map(iso),
      ...CSV_FIGURES.map((key) => period[key]),
      ...(period.psi_reference ?? [null, null]),
      ...classes.map((name) => (Object.hasOwn(period.class_auc ?? {}, name) ? period.class_auc[name] : null)),
    ]),
  );
  const ofClasses = classes.map((name) => csvText(`auc_${name}`));
  const lines = [[...CSV_NAMES, "start", "end", ...CSV_FIGURES, "psi_from", "psi_until", ...ofClasses], ...rows].map((row) => `${row}\r\n`);
  // The byte order mark tells Excel that this is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  element("a", { href, download: "auc-by-period.csv" }).click();
  URL.revokeObjectURL(href);
}
