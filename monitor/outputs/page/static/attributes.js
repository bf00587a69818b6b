// The leading attributes of an alert, before it began and since.

const MOST_ON_PAPER = 3; // alerts

function shareBars({ traffic_before: before, traffic: since }, largest) {
  const shape = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const bar = (name, share, y) =>
    shape("rect", { class: name, y, height: 7, width: `${(100 * share) / largest}%` });
  const bars = shape("svg", { class: "bars", height: 16, "aria-hidden": true });
  bars.append(bar("before", before, 0), bar("since", since, 9));
  return bars;
}

function profileTable({ attribute, parts }, kind) {
  const largest = Math.max(...parts.flatMap((part) => [part.traffic_before, part.traffic]));
  const [figure, shown] = kind === "auc_drop" ? ["AUC", fixed] : ["predicted / observed", brief];
  const change = (before, since, format) =>
    (before !== null || since !== null) &&
    unbroken([before, since].map((value) => (value === null ? "–" : format(value))).join(" → "));
  return element(
    "div",
    { class: "profile" },
    element("h4", {}, named(attribute)),
    table(parts, {
      value: (part) => named(part.label),
      "before and since": (part) => shareBars(part, largest),
      traffic: (part) => change(part.traffic_before, part.traffic, percent),
      [figure]: (part) => change(part.before, part.since, shown),
    }),
  );
}

// On screen, only those of one alert: the weightiest that fires, or that has.
function attributeCards(alerts, timed) {
  const isOpen = (alert) => alert.outcome === "firing";
  const explained = alerts.filter((alert) => alert.profiles.length);
  explained.sort((a, b) => isOpen(b) - isOpen(a) || weightiestFirst(a, b));
  return explained.slice(0, isOnPaper() ? MOST_ON_PAPER : 1).map((alert) =>
    card(
      ["Attributes before and since: ", alertSubject(alert)],
      quiet(
        `From a sample of the rows. Grey is before ${moment(alert.began_at ?? alert.fired_at, timed)},`,
        " and blue is since.",
      ),
      element("div", { class: "profiles" }, alert.profiles.map((each) => profileTable(each, alert.kind))),
    ),
  );
}
