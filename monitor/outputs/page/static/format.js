// Figures as text. An undefined figure is the empty string. Times are in UTC, like the log's.

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const BAND_TONES = {
  inverted: "bad",
  random: "bad",
  poor: "warn",
  good: "good",
  excellent: "good",
  suspicious: "warn",
};
const ALERT_TONES = {
  firing: "bad loud",
  blind: "warn",
  silent: "warn",
  held: "warn",
  warning: "warn",
  worse: "warn",
  healthy: "good",
};
const ALERT_KINDS = {
  auc_drop: "AUC drop",
  calibration_drift: "Calibration drift",
  score_drift: "Score drift",
  label_drift: "Label drift",
};

const fixed = (value) => value?.toFixed(3) ?? "";
const signed = (value) => (value > 0 ? "+" : "") + fixed(value);
const count = (value) => value.toLocaleString("en");
const countIfAny = (value) => (value ? count(value) : "");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share === null ? "" : `${(100 * share).toFixed(1)}%`);
const brief = (value) => String(Number(value.toPrecision(3)));
const interval = ({ lower, upper }) => (lower === null ? "" : `${fixed(lower)} to ${fixed(upper)}`);
const rate = (share) => (share === null ? "" : `${brief(100 * share)}%`);
const span = (lower, upper, text) => (upper === null ? "" : `${text(lower)} to ${text(upper)}`);
const sum = (values) => values.reduce((total, value) => total + value, 0);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

const bandBadge = (band) => badge(BAND_TONES[band] ?? "plain", band ?? "early look");
const alertBadge = (state, tone = ALERT_TONES[state] ?? "plain") =>
  badge(tone, state.replace("_", " "));

function utc(seconds) {
  const [day, time] = new Date(seconds * 1000).toISOString().split("T");
  return { day, minute: time.slice(0, 5), second: time.slice(0, 8) };
}

// In a replay without a time column, a time is the number of a row.
function moment(time, timed) {
  if (time === null || time === undefined) return "";
  return timed ? `${utc(time).day} ${utc(time).minute}` : `row ${count(time)}`;
}

function duration(seconds) {
  const units = [
    [DAY, "d"],
    [HOUR, "h"],
    [MINUTE, "min"],
  ];
  const [length, unit] = units.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / length)} ${unit}`;
}

function windowName({ window, wait }) {
  const size = /^\d+$/.test(window) ? plural(Number(window), "pair") : window;
  return (window === "all" ? "all pairs" : `last ${size}`) + (wait ? `, wait ${wait}` : "");
}
