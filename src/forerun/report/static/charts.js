// The charts that jobs describe as series. Those that are folded away are drawn when opened.
"use strict";

async function drawChart(holder) {
  holder.dataset.state = "drawing";
  const {axis, log, series} = JSON.parse(holder.querySelector("script").textContent);
  const frame = holder.querySelector(".frame"), tip = element("div", {className: "tip"});
  const known = (values) => values && values.map((value) => value === null || (log && value <= 0) ? NaN : value);
  for (const each of series) {
    for (const key of ["y", "low", "high"]) each[key] = known(each[key]);
    each.x = each.x.map((x) => axis === "time" ? x * MINUTE : x ?? NaN);
  }
  const places = [...new Set(series.flatMap((each) => each.x))];
  const figure = newFigure({
    x_axis_type: axis === "time" ? "datetime" : "auto",
    y_axis_type: log ? "log" : "auto",
    ...(axis === "category" && {x_range: new Bokeh.FactorRange({factors: places})}),
  });
  if (axis === "category" && places.length > 6) figure.xaxes[0].major_label_orientation = 0.9;
  if (axis !== "category") figure.xaxes[0].ticker.desired_num_ticks = 5;
  const bars = series.filter((each) => each.style === "bars");
  const sorted = axis === "category" ? [0, 1] : places.toSorted((a, b) => a - b);
  const room = sorted.slice(1).reduce((least, x, i) => Math.min(least, x - sorted[i]), Infinity);
  const width = 0.8 * (Number.isFinite(room) ? room : axis === "time" ? DAY : 1) / bars.length;

  for (const each of series) {
    const {y, low, high, colour: color, style} = each;
    const shift = style === "bars" ? width * (bars.indexOf(each) - (bars.length - 1) / 2) : 0;
    const x = each.x.map((at) => axis === "category" ? [at, shift] : at + shift);
    const source = new Bokeh.ColumnDataSource({data: {x, y, low: low ?? y, high: high ?? y}});
    const [X, Y] = [{field: "x"}, {field: "y"}];
    if (style === "bars") {
      figure.vbar({x: X, top: Y, width, source, color, line_color: null});
    } else if (style === "points") {
      figure.scatter({x: X, y: Y, source, color, size: x.length > 60 ? 4 : 9, alpha: 0.85});
      if (each.ranks) {
        const ranks = new Bokeh.ColumnDataSource({data: {x, y, text: each.ranks.map((rank) => `${rank ?? ""}`)}});
        figure.text({x: X, y: Y, text: {field: "text"}, source: ranks, x_offset: 7, text_baseline: "middle", text_font_size: "11px", text_color: SOFT});
      }
    } else {
      if (low && high && axis !== "category") {
        const band = new Bokeh.ColumnDataSource({data: outlines(x, low, high)});
        figure.patches({xs: {field: "xs"}, ys: {field: "ys"}, source: band, color, alpha: 0.2, line_color: null});
      }
      const line_dash = style === "dashed" ? [5, 5] : [];
      figure.line({x: X, y: Y, source, color, line_dash, line_width: x.length > 60 ? 1.3 : 1.8});
    }
    if (low && high && (style === "bars" || style === "points")) {
      const whiskers = {x0: X, x1: X, y0: {field: "low"}, y1: {field: "high"}, source};
      figure.segment({...whiskers, color: style === "bars" ? "#1c2733" : color});
    }
  }

  frame.append(tip);
  frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && tip.replaceChildren());
  await mount(figure, frame, (left, top, view) => {
    let best = {distance: Infinity};
    for (const each of series.filter(({style}) => style === "points" || !series[0].labels)) {
      each.x.forEach((x, row) => {
        const across = view.frame.x_scale.compute(x) - left;
        const up = view.frame.y_scale.compute(each.y[row]) - top;
        const distance = Math.hypot(across, each.style === "points" ? up : up / 20);
        if (distance < best.distance) best = {distance, each, row};
      });
    }
    if (!best.each) return;
    const {each, row} = best, x = each.x[row];
    const place = axis === "time" ? when(x, places.some((at) => at % DAY)) : axis === "number" ? number(x) : x;
    const span = each.low && each.high ? ` (${number(each.low[row])} to ${number(each.high[row])})` : "";
    tip.textContent = `${each.labels?.[row] ?? each.name}: ${number(each.y[row])}${span} at ${place}`;
  });
  holder.dataset.state = "drawn";
}

async function drawOpenCharts() {
  for (const holder of document.querySelectorAll("figure.chart")) {
    if (!holder.dataset.state && !holder.closest("details:not([open])")) await drawChart(holder);
  }
}

document.addEventListener("toggle", drawOpenCharts, true);
drawOpenCharts();
