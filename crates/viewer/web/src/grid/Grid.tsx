// The one table widget: virtual rows of one height, sortable and resizable columns, a keyboard cursor and a menu.

import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Sort } from "../api/types";
import { formatCount } from "../model/format";
import { clamp } from "../model/range";
import { toTabbedText } from "../model/table";
import { useKept } from "../state/kept";
import { useKeyedState } from "../ui/hooks";
import { type Sections, openMenu } from "../ui/Menu";
import { Placeholder, Standing } from "../ui/messages";
import { copy } from "../ui/output";
import { useScroll } from "../ui/useScroll";
import { Header } from "./Header";
import { type Origin, TableActions } from "./TableActions";

const ROW_HEIGHT = 22;
const HEADER_HEIGHT = 26;
/** What the buttons over the end of the header cover. */
const ACTIONS_PX = 62;

export interface Column<R> {
  id: string;
  title: string;
  hint: string;
  width: number;
  /** How far it gives way before the table scrolls sideways. */
  narrowest?: number;
  /** Whether it takes spare room. */
  grows?: boolean;
  isNumeric?: boolean;
  /** Where each cell has a type of its own. */
  isNumericIn?: (row: R) => boolean;
  isSortable?: boolean;
  isDraggable?: boolean;
  text: (row: R) => string;
  render?: (row: R) => ComponentChildren;
}

export interface GridProps<R> {
  label: string;
  columns: Column<R>[];
  /** Undefined until it is known. */
  count: number | undefined;
  row: (index: number) => R | undefined;
  loading?: boolean;
  error?: Error;
  empty?: string;
  sort?: Sort | null;
  /** The cursor is dropped when this changes, as the rows are then others. */
  identity?: string;
  /** Marks rows by what they are, in place of the cursor's position. */
  isCurrent?: (row: R) => boolean;
  /** Each new object moves the cursor to its row. */
  jump?: { index: number } | null;
  /** With it, the table can be exported and has a command. */
  origin?: Origin;
  onSort?: (sort: Sort) => void;
  onScroll?: (first: number) => void;
  onSelect?: (row: R) => void;
  onActivate?: (row: R) => void;
  /** Says whether it used the key. */
  onKey?: (key: string, row: R, index: number, moveTo: (index: number) => void) => boolean;
  menu?: (row: R, selected: R[], column?: string) => Sections;
}

export function Grid<R>(props: GridProps<R>) {
  const { columns, count = 0, row, jump, onScroll } = props;
  const scroll = useScroll(count, ROW_HEIGHT, HEADER_HEIGHT);
  const id = useId();
  const [keptWidths, keepWidths] = useKept<[string, number][]>(`widths ${props.label}`, []);
  const [dragged, setDragged] = useState<[string, number][]>([]);
  const widths = new Map([...keptWidths, ...dragged]);
  const onResize = (column: string, width: number, isFinal: boolean) => {
    setDragged(isFinal ? [] : [[column, width]]);
    if (isFinal) keepWidths([...new Map(keptWidths).set(column, width)]);
  };
  const [{ anchor, cursor }, setCursor] = useKeyedState(props.identity ?? "", { anchor: -1, cursor: -1 });
  const [low, high] = [Math.min(anchor, cursor), Math.max(anchor, cursor)];

  // The cursor may get to a row before the row has come.
  const isSelectOwed = useRef(false);
  useLayoutEffect(() => {
    const target = isSelectOwed.current && cursor >= 0 ? row(cursor) : undefined;
    if (target === undefined) return;
    isSelectOwed.current = false;
    props.onSelect?.(target);
  });
  const moveTo = (wanted: number, extend = false) => {
    const index = clamp(wanted, 0, count - 1);
    setCursor({ anchor: extend && anchor >= 0 ? anchor : index, cursor: index });
    scroll.reveal(index);
    const target = row(index);
    isSelectOwed.current = target === undefined && !extend;
    if (target !== undefined && !extend) props.onSelect?.(target);
  };
  useLayoutEffect(() => onScroll?.(scroll.first), [onScroll, scroll.first]);
  useLayoutEffect(() => {
    if (!jump) return;
    moveTo(jump.index);
    scroll.centre(jump.index);
    // eslint-disable-next-line react-hooks/exhaustive-deps -- only a new jump moves the cursor
  }, [jump, scroll.height > 0]);

  const shown = columns.map((column) => column.id);
  const earlier = useRef(shown);
  useLayoutEffect(() => {
    const added = shown.findIndex((column) => !earlier.current.includes(column));
    const isOneMore = earlier.current.length > 0 && shown.length === earlier.current.length + 1;
    earlier.current = shown;
    if (!isOneMore) return;
    const headers = scroll.props.ref.current?.querySelectorAll("[role=columnheader]");
    headers?.[added]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });

  const rowsBetween = (from: number, to: number) =>
    Array.from({ length: Math.min(to - from + 1, 1000) }, (_, index) => row(from + index)).filter(
      (each) => each !== undefined,
    );
  const copyRows = (rows: R[], wanted: number) => {
    const lines = rows.map((each) => columns.map((column) => column.text(each)));
    copy(
      toTabbedText([columns.map((column) => column.title), ...lines]),
      rows.length < wanted
        ? `Copied only the ${rows.length} rows around those on screen, of ${formatCount(wanted)}. Export gives them all.`
        : undefined,
    );
  };
  const showMenu = (at: MouseEvent | Element, index: number, column?: Column<R>) => {
    const target = row(index);
    if (target === undefined) return;
    const isInside = index >= low && index <= high;
    if (!isInside) moveTo(index);
    const selected = isInside ? rowsBetween(low, high) : [target];
    openMenu(at, [
      ...(props.menu?.(target, selected, column?.id) ?? []),
      [
        column !== undefined && { label: "Copy cell", run: () => copy(column.text(target)) },
        {
          label: selected.length > 1 ? `Copy ${selected.length} rows` : "Copy row",
          aside: "Ctrl+C",
          run: () => copyRows(selected, isInside ? high - low + 1 : 1),
        },
      ],
    ]);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== event.currentTarget || event.altKey) return;
    const page = Math.max(1, scroll.indexes.length - 2);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -count, End: count }[
      event.key
    ];
    const current = row(cursor);
    if (event.ctrlKey || event.metaKey) {
      if (event.key !== "c" || current === undefined) return;
      copyRows(rowsBetween(low, high), high - low + 1);
    } else if (step !== undefined) moveTo(cursor + step, event.shiftKey);
    else if (current === undefined) return;
    else if (event.key === "Enter") props.onActivate?.(current);
    else if (event.key === "ContextMenu" || event.key === "m") {
      showMenu(document.getElementById(`${id}-${cursor}`) ?? (event.target as Element), cursor);
    } else if (!props.onKey?.(event.key, current, cursor, moveTo)) return;
    event.preventDefault();
  };

  const leastOf = ({ id, width, narrowest = width }: Column<R>) =>
    widths.get(id) ?? Math.min(width, narrowest);
  const tracks = columns.map((column) =>
    widths.has(column.id)
      ? `${leastOf(column)}px`
      : `minmax(${leastOf(column)}px, ${column.width}${column.grows ? "fr" : "px"})`,
  );
  const spare = props.origin && !columns.at(-1)?.grows ? ACTIONS_PX : 0;
  if (spare > 0) tracks.push(`${spare}px`);
  const frame = {
    height: `${scroll.height}px`,
    minWidth: `${columns.reduce((sum, column) => sum + leastOf(column), spare)}px`,
    "--tracks": tracks.join(" "),
  };

  const renderRow = (index: number) => {
    const item = row(index);
    const byPosition = index >= low && index <= high;
    const isSelected =
      props.isCurrent && low === high ? item !== undefined && props.isCurrent(item) : byPosition;
    return (
      <div
        key={index}
        id={`${id}-${index}`}
        class={index % 2 ? "row odd" : "row"}
        role="row"
        aria-rowindex={index + 2}
        aria-selected={isSelected}
        onClick={(event) => moveTo(index, event.shiftKey)}
        onDblClick={() => item !== undefined && props.onActivate?.(item)}
      >
        {item !== undefined &&
          columns.map((column) => (
            <div
              key={column.id}
              class={
                (column.isNumericIn?.(item) ?? column.isNumeric) ? "cell clipped numeric" : "cell clipped"
              }
              role="gridcell"
              data-column={column.id}
              onContextMenu={(event) => showMenu(event, index, column)}
            >
              {(column.render ?? column.text)(item)}
            </div>
          ))}
      </div>
    );
  };

  return (
    <div class="grid" aria-busy={props.loading}>
      <div
        {...scroll.props}
        class="scroller"
        role="grid"
        tabIndex={0}
        aria-label={props.label}
        aria-rowcount={count + 1}
        aria-activedescendant={cursor >= 0 ? `${id}-${cursor}` : undefined}
        onKeyDown={onKeyDown}
      >
        <div class="frame" style={frame}>
          <Header columns={columns} sort={props.sort} onSort={props.onSort} onResize={onResize} />
          <div class="rows" style={{ marginTop: `${-(scroll.top % ROW_HEIGHT)}px` }}>
            {scroll.indexes.map(renderRow)}
          </div>
        </div>
        <div style={{ height: `${scroll.travel}px` }} />
      </div>
      {props.origin && props.count !== undefined && <TableActions origin={props.origin} shown={shown} />}
      <Standing hasAnswer={props.error ? count > 0 : props.count !== undefined} error={props.error} />
      {!props.error && props.count === 0 && (
        <Placeholder>{props.empty ?? "No rows match the time range and filters."}</Placeholder>
      )}
    </div>
  );
}
