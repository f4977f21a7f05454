import type { Sort } from "../api/types";
import { drag } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import type { Column } from "./Grid";

/** The type under which a column's name is dragged. */
export const COLUMN_DRAG = "application/x-tracewell-column";

interface Props<R> {
  columns: Column<R>[];
  sort?: Sort | null;
  onSort?: (sort: Sort) => void;
  onResize: (column: string, width: number, isFinal: boolean) => void;
}

export function Header<R>({ columns, sort, onSort, onResize }: Props<R>) {
  const startResize = (event: PointerEvent, column: string) => {
    event.preventDefault();
    const width = (event.target as HTMLElement).parentElement?.offsetWidth ?? 0;
    const resize =
      (isFinal: boolean) =>
      ({ clientX }: PointerEvent) =>
        onResize(column, Math.max(40, Math.round(width + clientX - event.clientX)), isFinal);
    drag(resize(false), resize(true));
  };
  return (
    <div class="row header" role="row">
      {columns.map(({ id, title, hint, isNumeric = false, isSortable, isDraggable }) => {
        const descending = sort?.column === id ? sort.descending : undefined;
        const sorts = isSortable ? onSort : undefined;
        return (
          <div
            key={id}
            class={isNumeric ? "cell numeric" : "cell"}
            role="columnheader"
            aria-sort={descending === undefined ? undefined : descending ? "descending" : "ascending"}
            data-hint={hint}
            draggable={isDraggable}
            onDragStart={(event) => event.dataTransfer?.setData(COLUMN_DRAG, id)}
          >
            <span
              class="title"
              role={sorts ? "button" : undefined}
              tabIndex={sorts ? 0 : undefined}
              onClick={() =>
                sorts?.({ column: id, descending: descending === undefined ? isNumeric : !descending })
              }
              onKeyDown={({ key, currentTarget }) => key === "Enter" && currentTarget.click()}
            >
              <span class="clipped">{title}</span>
              {descending !== undefined && <Icon name={descending ? "down" : "up"} />}
            </span>
            <span class="resizer" onPointerDown={(event) => startResize(event, id)} />
          </div>
        );
      })}
    </div>
  );
}
