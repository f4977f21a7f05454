import { signal } from "@preact/signals";

const message = signal("");
let timer: number | undefined;

export function notify(text: string): void {
  message.value = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => (message.value = ""), 1500 + 50 * text.length);
}

export function Toast() {
  return (
    <div class="toast" role="status" hidden={!message.value}>
      {message.value}
    </div>
  );
}
