/** A row of a query, by column name. */
type Row = Record<string, any>;

/** Arguments of a request or a route. Empty ones are left out, and a list repeats its name. */
type Arguments = Record<string, string | string[] | number | null | undefined>;

type Child = Node | string | null | undefined | false;

interface Status {
  file: string;
  capture: Row;
  /** A pool's `tracked` is 'all' or 'some' if it has blocks of the program's own allocator. */
  pools: Row[];
  has_tracked: boolean;
  /** Whether ended processes left blocks that are no longer live. */
  unfreed_differs: boolean;
  /** What the reader must know before trusting a number. */
  notices: string[];
}

/** What a view is given while it is on screen. */
interface Page {
  root: HTMLElement;
  status: Status;
  /** Aborted when the user leaves the view. */
  signal: AbortSignal;
  /** An argument of the URL, or ''. */
  get(name: string): string;
  /** Every value of an argument that may be repeated. */
  getAll(name: string): string[];
  /** Notes the view's state in the URL. */
  set(changes: Arguments): void;
  /** The same as a step that Back undoes. Calls in one go make one step. */
  step(changes: Arguments): void;
  /** Shows the view afresh with other arguments, as a step in the browser's history. */
  go(changes: Arguments): void;
  /** Calls back whenever a running capture has grown. */
  onGrowth(callback: () => void): void;
}

interface View {
  name: string;
  title: string;
  mount(page: Page): void | Promise<void>;
}

interface Column {
  title: string;
  /** The field to show and to sort by. */
  key: string;
  /** Makes the column numeric. */
  format?: (value: number) => string;
  /** Draws each value as a bar too. */
  bar?: boolean;
  /** Takes the width that other columns leave. */
  wide?: boolean;
  cell?: (row: Row) => Child;
  /** A click on its heading does nothing. */
  unsorted?: boolean;
}

/** The first rows of a table that the server has sorted and cut. */
interface Listed {
  rows: Row[];
  count: number;
}

/** A zone, frame or message; with a count above 1, several that are too small to tell apart. */
interface Span {
  start: number;
  end: number;
  count: number;
  busy: number;
  id: number;
  name: string;
  color: number | null;
}

interface Lane {
  owner: number;
  depth: number;
  spans: Span[];
}

/** What lies under the pointer on the timeline. */
interface Hit {
  tooltip: Child[];
  click?: () => void;
  /** Where a double click zooms to. */
  extent?: [number, number];
  /** A stretch of another track to outline. */
  link?: { track: string; start: number; end: number };
}

/** Where on the timeline a zone is. */
interface Place {
  track: string;
  depth: number;
  start: number;
  end: number;
}

interface Track {
  key: string;
  title: string;
  note: string;
  height: number;
  /** Draws with the origin at the track's top left corner. */
  draw(context: CanvasRenderingContext2D): void;
  hit(x: number, y: number): Hit | null;
}
