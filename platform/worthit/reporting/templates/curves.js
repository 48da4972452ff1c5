// Draws each CurvesFigure of the page with uPlot. Users' text only ever becomes a text node.
(() => {
  const FONT = "13px system-ui, sans-serif";
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });
  const full = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });
  const written = (format, v) =>
    v && (Math.abs(v) < 1e-4 || Math.abs(v) >= 1e15) ? (+v.toPrecision(4)).toExponential() : format.format(v);

  function add(parent, tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return parent.appendChild(element);
  }

  function swatch(curve) {
    const [svg, line] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    Object.entries({ width: 32, height: 10 }).forEach((pair) => svg.setAttribute(...pair));
    const dashes = curve.dashes.map((length) => length * curve.width);
    const style = { d: "M0 5H32", stroke: curve.colour, "stroke-width": curve.width + 0.6, "stroke-dasharray": dashes };
    Object.entries(style).forEach((pair) => line.setAttribute(...pair));
    svg.append(line);
    return svg;
  }

  // Round numbers for a logarithmic axis, as many as have room. uPlot's own leave a short range without any.
  function logTicks(low, high, room) {
    const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
    if (high < 5 * low) {
      const rough = (high - low) / room, decade = 10 ** Math.floor(Math.log10(rough));
      const step = decade * [1, 2, 5, 10].find((size) => size * decade >= rough);
      return Array.from({ length: room + 1 }, (_, n) => (Math.ceil(low / step) + n) * step).filter((v) => v <= high);
    }
    const span = Math.log10(high / low), ticks = [];
    const leads = 3 * span <= room || span < 1.3 ? [1, 2, 5] : 2 * span <= room ? [1, 3] : [1];
    for (let power = first; power <= last; power += Math.ceil(span / room))
      ticks.push(...leads.map((lead) => +`${lead}e${power}`));
    return ticks.filter((tick) => tick >= low && tick <= high);
  }

  function show(root) {
    const { x: xs, y, curves, named } = JSON.parse(root.dataset.curves);
    if (!curves.length) return add(root, "p", { className: "note" }, "There are no finite points to draw.");
    const state = { view: 0, logX: xs[0].log, logY: y.log, zoom: null, hidden: new Set() };
    const [controls, area] = ["controls", "plot"].map((className) => add(root, "div", { className }));
    const [tip, dot] = ["tip", "dot"].map((className) => Object.assign(document.createElement("div"), { className }));
    const xOf = (curve) => curve.x[state.view];
    const visible = () => curves.filter((curve) => !state.hidden.has(curve));
    // Series are drawn in order, so the best comes last and lies on top.
    const seriesOf = (curve) => curves.length - curves.indexOf(curve);
    let plot;

    function ranges() {
      if (state.zoom) return state.zoom;
      const shown = visible().length ? visible() : curves, allX = shown.flatMap(xOf);
      let { low, high } = y;
      if (state.hidden.size || (state.logY && low <= 0)) {
        const sound = shown.filter((curve) => !curve.diverged);
        const allY = (sound.length ? sound : shown).flatMap((curve) => curve.y).filter((v) => v > 0 || !state.logY);
        low = Math.min(...allY);
        high = Math.min(Math.max(...allY), high > low ? high : Infinity);
      }
      const margin = 0.04 * (high - low) || 0.05 * Math.abs(low) || 1, ratio = (high / low) ** 0.04 * 1.001;
      const [left, right] = [Math.min(...allX), Math.max(...allX)];
      return {
        x: right > left ? [left, right] : [left, left + (Math.abs(left) || 1)],
        y: !state.logY ? [low - margin, high + margin] : isFinite(low) ? [low / ratio, high * ratio] : [1, 10],
      };
    }

    function draw() {
      plot?.destroy();
      const range = ranges(), reversed = [...curves].reverse();
      // Below the first step the axis is linear, so that the starting point at 0 is drawn too.
      const firstX = Math.min(range.x[1], ...curves.map((curve) => xOf(curve).find((v) => v > 0) ?? Infinity));
      const labels = (_, ticks) => ticks.map((tick) => written(compact, tick));
      const axis = { font: FONT, labelFont: FONT, grid: { stroke: "#e8eaec", width: 1 }, ticks: { show: false } };
      Object.assign(axis, { values: labels, filter: (_, ticks) => ticks });
      const width = area.clientWidth, height = Math.min(380, 130 + 0.45 * width);
      const xTicks = (_, __, low, high) => [
        ...(low === 0 ? [0] : []),
        ...logTicks(Math.max(low, Math.min(firstX, high / 2)), high, Math.ceil(width / 90)),
      ];
      const yTicks = (_, __, low, high) => logTicks(low, high, 7);
      const options = {
        width, height, padding: [14, 24, 0, 0], legend: { show: false }, focus: { alpha: 0.25 },
        cursor: { y: false, points: { show: false }, drag: { x: true, y: true, uni: 30, dist: 8, setScale: false } },
        scales: {
          x: { time: false, range: () => range.x, ...(state.logX && { distr: 4, asinh: firstX / 2 }) },
          y: { range: () => range.y, ...(state.logY && { distr: 3 }) },
        },
        axes: [
          { ...axis, label: xs[state.view].label, size: 26, labelSize: 22, space: 70, ...(state.logX && { splits: xTicks }) },
          {
            ...axis, label: y.label, labelSize: 18, ...(state.logY && { splits: yTicks }),
            size: (_, texts) => 14 + 7.6 * Math.max(2, ...(texts ?? []).map((text) => text.length)),
          },
        ],
        series: [{}, ...reversed.map((curve) => ({
          stroke: curve.colour, width: curve.width, spanGaps: true, show: !state.hidden.has(curve),
          dash: curve.dashes.map((length) => length * curve.width * devicePixelRatio),
          points: { show: curve.y.length === 1, size: 7 },
        }))],
        hooks: { draw: [markDiverged], setCursor: [hover], setSelect: [zoom] },
      };
      // A canvas drops a line whose end is astronomically far off.
      const ceiling = state.logY ? Infinity : range.y[1] + 1e3 * (range.y[1] - range.y[0]);
      const heights = (curve) => curve.y.map((v) => (state.logY && v <= 0 ? null : Math.min(v, ceiling)));
      plot = new uPlot(options, uPlot.join(reversed.map((curve) => [xOf(curve), heights(curve)])), area);
      plot.over.append(tip, dot);
      plot.over.ondblclick = () => change({ zoom: null });
      tip.hidden = dot.hidden = true;
      [logX.checked, logY.checked, reset.disabled] = [state.logX, state.logY, !state.zoom && !state.hidden.size];
      buttons.forEach((button, rank) => button.setAttribute("aria-pressed", !state.hidden.has(curves[rank])));
    }

    // The line rises from its last point in view to a cross at the top.
    function markDiverged(u) {
      const { ctx, bbox } = u, arm = 5 * devicePixelRatio;
      for (const curve of visible().filter((one) => one.diverged)) {
        const leaving = curve.y.findLastIndex((v) => v <= u.scales.y.max), last = Math.max(leaving, 0);
        const at = (n) => [u.valToPos(xOf(curve)[n], "x", true), u.valToPos(curve.y[n], "y", true)];
        const [fromX, fromY] = at(last), [toX, toY] = at(Math.min(last + 1, curve.y.length - 1));
        const left = toY < fromY ? fromX + ((toX - fromX) * (fromY - bbox.top)) / (fromY - toY) : fromX;
        if (left < bbox.left - 1 || left > bbox.left + bbox.width + 1) continue;
        const rise = last === curve.y.length - 1 ? `M${left} ${Math.min(fromY, bbox.top + bbox.height)}V${bbox.top}` : "";
        const cross = `M${left - arm} ${bbox.top - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
        ctx.save();
        ctx.setLineDash([]);
        Object.assign(ctx, { strokeStyle: curve.colour, lineWidth: curve.width * devicePixelRatio });
        ctx.stroke(new Path2D(rise + cross));
        ctx.restore();
      }
    }

    // Curves have their points at different places, so the nearest line is found first, and then its nearest point.
    function hover(u) {
      const { left, top } = u.cursor;
      let nearest = null;
      for (const curve of left < 0 ? [] : visible()) {
        const at = (n) => [u.valToPos(xOf(curve)[n], "x"), u.valToPos(curve.y[n], "y")];
        const next = xOf(curve).findIndex((v) => v >= u.posToVal(left, "x"));
        const [before, after] = next < 0 ? Array(2).fill(curve.y.length - 1) : [Math.max(next - 1, 0), next];
        const [[x0, y0], [x1, y1]] = [at(before), at(after)], share = x1 > x0 ? (left - x0) / (x1 - x0) : 0;
        const distance = Math.hypot(x0 + share * (x1 - x0) - left, y0 + share * (y1 - y0) - top);
        const n = share < 0.5 ? before : after;
        if (distance < (nearest?.distance ?? 60)) nearest = { curve, distance, n, place: at(n) };
      }
      tip.hidden = dot.hidden = !nearest;
      u.setSeries(nearest && seriesOf(nearest.curve), { focus: true });
      if (!nearest) return;
      const { curve, n, place } = nearest, { clientWidth, clientHeight } = u.over;
      tip.textContent = [
        curve.label,
        `${y.label}: ${written(full, curve.y[n])}`,
        `${xs[state.view].label}: ${written(full, xOf(curve)[n])}`,
      ].join("\n");
      [dot.style.left, dot.style.top] = place.map((pixels) => `${pixels}px`);
      tip.style.cssText =
        (left < clientWidth / 2 ? `left:${left + 12}px;` : `right:${clientWidth - left + 12}px;`) +
        (top < clientHeight / 2 ? `top:${top + 12}px` : `bottom:${clientHeight - top + 12}px`);
    }

    function zoom(u) {
      const { left, top, width, height } = u.select;
      const between = (scale, ...ends) => ends.map((end) => u.posToVal(end, scale));
      const chosen = { x: between("x", left, left + width), y: between("y", top + height, top) };
      if (width > 0 && height > 0) setTimeout(change, 0, { zoom: chosen });
    }

    function change(changes) {
      Object.assign(state, changes);
      draw();
    }

    function checkbox(text, key) {
      const box = Object.assign(document.createElement("input"), { type: "checkbox" });
      box.onchange = () => change({ [key]: box.checked, zoom: null });
      add(controls, "label", {}, box, ` ${text}`);
      return box;
    }

    function entry(legend, curve) {
      const focus = (series) => () => plot.setSeries(series, { focus: true });
      const onclick = () => (state.hidden.delete(curve) || state.hidden.add(curve)) && draw();
      const events = { onclick, onmouseenter: focus(seriesOf(curve)), onmouseleave: focus(null) };
      return add(legend, "button", events, swatch(curve), curve.label);
    }

    if (xs.length > 1) {
      const select = add(controls, "select", { ariaLabel: "x axis" }, ...xs.map((x, view) => new Option(x.label, view)));
      select.onchange = () => change({ view: +select.value, logX: xs[select.value].log, zoom: null });
    }
    const [logX, logY] = [checkbox("log x", "logX"), checkbox("log y", "logY")];
    const reset = add(controls, "button", { onclick: () => change({ zoom: null, hidden: new Set() }) }, "Reset");
    add(controls, "span", {}, "Drag to zoom. Click a name to hide its curve.");
    const legend = add(root, "div", { className: "legend" });
    const more = curves.length > named && add(root, "details");
    if (more) add(more, "summary", {}, `${curves.length - named} more, in grey`);
    const rest = more && add(more, "div", { className: "legend" });
    const buttons = curves.map((curve, rank) => entry(rank < named ? legend : rest, curve));
    new ResizeObserver(() => area.clientWidth && area.clientWidth !== plot?.width && draw()).observe(root);
  }

  document.querySelectorAll(".curves").forEach(show);
})();
