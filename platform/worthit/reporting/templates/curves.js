// Draws each Chart of the page with uPlot. Users' text only ever becomes a text node.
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

  function valueOn(axis, v, format) {
    if (axis.unit === "dates") return new Date(1000 * v).toISOString().slice(0, 16).replace("T", " ");
    return written(format, axis.unit === "%" ? 100 * v : v) + axis.unit;
  }

  const joined = (points) => points.map((point, n) => `${n ? "L" : "M"}${point}`).join("");
  const cross = ([x, y], arm) => `M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
  const disc = ([x, y], r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
  const hasLine = (curve) => curve.style === "line" || curve.style === "marked";

  function swatch(curve) {
    const [svg, line] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    Object.entries({ width: 32, height: 14 }).forEach((pair) => svg.setAttribute(...pair));
    const dashes = curve.dashes.map((length) => length * curve.width);
    const style = hasLine(curve)
      ? { d: "M0 7H32", stroke: curve.colour, "stroke-width": curve.width + 0.6, "stroke-dasharray": dashes }
      : curve.style === "dots"
        ? { d: disc([16, 7], Math.max(curve.radius, 3)), fill: curve.colour }
        : { d: cross([16, 7], 4), stroke: curve.colour, "stroke-width": 2 };
    Object.entries(style).forEach((pair) => line.setAttribute(...pair));
    svg.append(line);
    return svg;
  }

  // With a margin, but none below zero on a logarithmic axis.
  function padded(low, high, log, share) {
    if (log && low > 0) return [low / (high / low) ** share / 1.001, high * (high / low) ** share * 1.001];
    const margin = share * (high - low) || 0.05 * Math.abs(low) || 1;
    return [log ? low : low - margin, high + margin];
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

  function show(root, index) {
    const { x: xs, y, square, curves } = JSON.parse(root.dataset.curves);
    const data = curves.filter((curve) => curve.role !== "guide");
    if (!data.length) return add(root, "p", { className: "note" }, "There are no finite points to draw.");
    const state = { view: 0, logX: xs[0].log, logY: y.log, zoom: null, hidden: new Set() };
    const [controls, area] = ["controls", "plot"].map((className) => add(root, "div", { className }));
    const [tip, dot] = ["tip", "dot"].map((className) => Object.assign(document.createElement("div"), { className }));
    const xOf = (curve) => curve.x[state.view];
    const visible = () => data.filter((curve) => !state.hidden.has(curve));
    // Series are drawn in order, so the best comes last and lies on top.
    const seriesOf = (curve) => curves.length - curves.indexOf(curve);
    let plot;

    function ranges() {
      const shown = visible().length ? visible() : data, allX = shown.flatMap(xOf), x = xs[state.view];
      let { low, high } = y, [left, right] = [x.low, x.high];
      if (state.hidden.size) [left, right] = [Math.max(left, Math.min(...allX)), Math.min(right, Math.max(...allX))];
      if (state.hidden.size || (state.logY && low <= 0)) {
        const sound = shown.filter((curve) => !curve.diverged && curve.style !== "crosses");
        const allY = (sound.length ? sound : shown).flatMap((curve) => curve.y).filter((v) => v > 0 || !state.logY);
        low = Math.min(...allY);
        high = Math.min(Math.max(...allY), high > low ? high : Infinity);
      }
      return { x: padded(left, right, state.logX, 0.02), y: isFinite(low) ? padded(low, high, state.logY, 0.04) : [1, 10] };
    }

    // In the canvas's pixels. It drops a line whose end is astronomically far off.
    function places(u, curve, heights = curve.y) {
      const pixel = (v, scale, log) => Math.max(-1e5, Math.min(1e5, u.valToPos(log ? Math.max(v, 1e-300) : v, scale, true)));
      const down = (v) => (curve.style === "crosses" ? u.bbox.top + 6 * devicePixelRatio : pixel(v, "y", state.logY));
      return xOf(curve).map((v, n) => [pixel(v, "x", state.logX), down(heights[n])]);
    }

    // uPlot's own paths need one sorted x for all series, which a scatter or a path of descent does not have.
    function series(curve) {
      const isInView = ({ left, top, width, height }) => ([x, y]) => x >= left && x <= left + width && y >= top && y <= top + height;
      const marks = (u, shape, size) =>
        new Path2D(places(u, curve).filter(isInView(u.bbox)).map((place) => shape(place, size * devicePixelRatio)).join(""));
      const band = (u) => joined([...places(u, curve, curve.band[0]), ...places(u, curve, curve.band[1]).reverse()]);
      return {
        stroke: curve.colour, fill: `${curve.colour}26`, width: curve.width, show: !state.hidden.has(curve), pxAlign: 0,
        dash: hasLine(curve) ? curve.dashes.map((length) => length * curve.width * devicePixelRatio) : [],
        paths: (u) => ({
          stroke: curve.style === "crosses" ? marks(u, cross, 4) : new Path2D(hasLine(curve) ? joined(places(u, curve)) : ""),
          fill: curve.band && new Path2D(band(u)),
        }),
        points: {
          show: curve.radius > 0 && curve.style !== "crosses", fill: curve.colour,
          paths: (u) => ({ fill: marks(u, disc, curve.radius) }),
        },
      };
    }

    function draw() {
      plot?.destroy();
      const range = state.zoom ?? ranges(), x = xs[state.view];
      // Below the first step the axis is linear, so that the starting point at 0 is drawn too.
      const firstX = Math.min(range.x[1], ...data.flatMap(xOf).filter((v) => v > 0));
      const logarithmic = range.x[0] > 0 ? { distr: 3 } : { distr: 4, asinh: firstX / 2 };
      const axis = (own) => ({
        font: FONT, labelFont: FONT, grid: { stroke: "#e8eaec", width: 1 }, ticks: { show: false }, label: own.label,
        ...(own.unit !== "dates" && { values: (_, ticks) => ticks.map((v) => valueOn(own, v, compact)), filter: (_, all) => all }),
      });
      const width = Math.min(area.clientWidth, square ? 480 : Infinity);
      const height = square ? width - 20 : Math.min(380, 130 + 0.45 * width);
      const xTicks = (_, __, low, high) => [
        ...(low === 0 ? [0] : []),
        ...logTicks(low || Math.min(firstX, high / 2), high, Math.ceil(width / 90)),
      ];
      const yTicks = (_, __, low, high) => logTicks(low, high, 7);
      const options = {
        width, height, padding: [14, 24, 0, 0], legend: { show: false }, focus: { alpha: 0.25 },
        tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
        cursor: { x: false, y: false, points: { show: false }, drag: { x: true, y: true, uni: 30, dist: 8, setScale: false } },
        scales: {
          x: { time: x.unit === "dates", range: () => range.x, ...(state.logX && logarithmic) },
          y: { range: () => range.y, ...(state.logY && { distr: 3 }) },
        },
        axes: [
          { ...axis(x), size: x.unit === "dates" ? 44 : 26, labelSize: 22, space: 55, ...(state.logX && { splits: xTicks }) },
          {
            ...axis(y), labelSize: 18, ...(state.logY && { splits: yTicks }),
            size: (_, texts) => 14 + 7.6 * Math.max(2, ...(texts ?? []).map((text) => text.length)),
          },
        ],
        series: [{}, ...curves.map(series).reverse()],
        hooks: { draw: [markDiverged], setCursor: [hover], setSelect: [zoom] },
      };
      plot = new uPlot(options, [range.x, ...curves.map(() => range.y)], area);
      plot.over.append(tip, dot);
      plot.over.ondblclick = () => change({ zoom: null });
      tip.hidden = dot.hidden = true;
      [logX.checked, logY.checked, reset.disabled] = [state.logX, state.logY, !state.zoom && !state.hidden.size];
      buttons.forEach((button, curve) => button.setAttribute("aria-pressed", !state.hidden.has(curve)));
    }

    // The line rises from its last point in view to a cross at the top.
    function markDiverged(u) {
      const { ctx, bbox } = u;
      for (const curve of visible().filter((one) => one.diverged)) {
        const points = places(u, curve), last = Math.max(points.findLastIndex(([, down]) => down >= bbox.top), 0);
        const [fromX, fromY] = points[last], [toX, toY] = points[last + 1] ?? points[last];
        const left = toY < fromY ? fromX + ((toX - fromX) * (fromY - bbox.top)) / (fromY - toY) : fromX;
        if (left < bbox.left - 1 || left > bbox.left + bbox.width + 1) continue;
        const rise = points[last + 1] ? "" : `M${left} ${Math.min(fromY, bbox.top + bbox.height)}V${bbox.top}`;
        ctx.save();
        ctx.setLineDash([]);
        Object.assign(ctx, { strokeStyle: curve.colour, lineWidth: curve.width * devicePixelRatio });
        ctx.stroke(new Path2D(rise + cross([left, bbox.top], 5 * devicePixelRatio)));
        ctx.restore();
      }
    }

    // The nearest line is found first, and then the nearer end of that stretch of it.
    function hover(u) {
      const { left, top } = u.cursor, inPlot = ([x, y]) => [x - u.bbox.left, y - u.bbox.top].map((v) => v / devicePixelRatio);
      let nearest = null;
      for (const curve of left < 0 ? [] : visible())
        places(u, curve).map(inPlot).forEach(([x0, y0], from, points) => {
          const [x1, y1] = (hasLine(curve) && points[from + 1]) || [x0, y0], [dx, dy] = [x1 - x0, y1 - y0];
          const share = Math.max(0, Math.min(1, ((left - x0) * dx + (top - y0) * dy) / (dx * dx + dy * dy || 1)));
          const distance = Math.hypot(x0 + share * dx - left, y0 + share * dy - top), n = from + Math.round(share);
          if (distance < (nearest?.distance ?? 60)) nearest = { curve, distance, n, place: points[n] };
        });
      tip.hidden = dot.hidden = !nearest;
      u.setSeries(nearest && seriesOf(nearest.curve), { focus: true });
      if (!nearest) return;
      const { curve, n, place } = nearest, { clientWidth, clientHeight } = u.over, x = xs[state.view];
      const band = curve.band ? ` (${curve.band.map((edge) => valueOn(y, edge[n], full)).join(" to ")})` : "";
      tip.textContent = [
        curve.label,
        curve.style !== "crosses" && `${y.label}: ${valueOn(y, curve.y[n], full)}${band}`,
        `${x.label}: ${valueOn(x, xOf(curve)[n], full)}`,
      ].filter(Boolean).join("\n");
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

    function checkbox(text, key, axis) {
      const box = Object.assign(document.createElement("input"), { type: "checkbox" });
      box.onchange = () => change({ [key]: box.checked, zoom: null });
      if (axis.low >= 0 && axis.unit !== "dates") add(controls, "label", {}, box, ` ${text}`);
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
    const [logX, logY] = [checkbox("log x", "logX", xs[0]), checkbox("log y", "logY", y)];
    const reset = add(controls, "button", { onclick: () => change({ zoom: null, hidden: new Set() }) }, "Reset");
    if (!index) add(controls, "span", {}, "Drag to zoom. Click a name to hide its curve.");
    const legend = add(root, "div", { className: "legend" }), grey = curves.filter((curve) => curve.role === "grey");
    const more = grey.length && add(root, "details");
    if (more) add(more, "summary", {}, `${grey.length} more, in grey`);
    const rest = more && add(more, "div", { className: "legend" });
    const listed = curves.filter((curve) => curve.label);
    const buttons = new Map(listed.map((curve) => [curve, entry(curve.role === "grey" ? rest : legend, curve)]));
    let drawnAt;
    new ResizeObserver(() => area.clientWidth && drawnAt !== (drawnAt = area.clientWidth) && draw()).observe(root);
  }

  document.querySelectorAll(".curves").forEach(show);
})();
