const PATHS = {
  logo: "M1.5 3.5h13M4 8h8M6.5 12.5h3",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  right: "M6 3.5L10.5 8 6 12.5",
  down: "M3.5 6L8 10.5 12.5 6",
  up: "M3.5 10L8 5.5 12.5 10",
  back: "M13 8H3M7 4L3 8l4 4",
  forward: "M3 8h10M9 4l4 4-4 4",
  check: "M3 8.5l3.5 3.5L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  filter: "M2 3.5h12L9.5 9v4l-3-1.5V9z",
  zoom: "M7 12A5 5 0 107 2a5 5 0 000 10zM11 11l3 3M5 7h4M7 5v4",
  whole: "M2 3v10M14 3v10M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  stack: "M2 3.5h12M2 6.5h9M2 9.5h6M2 12.5h3",
  columns: "M2.5 2.5h11v11h-11zM6.2 2.5v11M9.8 2.5v11",
  sidebar: "M2 3h12v10H2zM6 3v10",
  notes: "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2",
  theme: "M13.5 9.5A6 6 0 016.5 2.5a5.8 5.8 0 107 7z",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1M5.5 9.5h5",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3.2M8 11.6v.1",
  info: "M8 14A6 6 0 108 2a6 6 0 000 12zM8 7.5V11M8 5.2v.1",
  terminal: "M2.5 4l4 4-4 4M8.5 12.5h5",
  play: "M4.5 3l8 5-8 5z",
};
export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
