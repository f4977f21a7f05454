import type { CSSProperties, ComponentChildren } from "preact";
import type { useScroll } from "../ui/useScroll";

interface Props {
  kind: string;
  scroll: ReturnType<typeof useScroll>;
  gutter: ComponentChildren;
  style?: CSSProperties;
  children: ComponentChildren;
}

/** A track of more rows than fit. Its gutter scrolls them, as the wheel over a graph zooms. */
export function RowsTrack({ kind, scroll, gutter, style, children }: Props) {
  return (
    <div class={`track rows-track ${kind}`} style={style}>
      <div {...scroll.props} class="gutter">
        <div class="frame" style={{ height: `${scroll.height}px` }}>
          {gutter}
        </div>
        <div style={{ height: `${scroll.travel}px` }} />
      </div>
      {children}
    </div>
  );
}
