// The viewer as `memprof export --format html` writes it: two views, with their answers in the file.
import { start } from './lib/shell.js';
import { flame } from './views/flame.js';
import { overview } from './views/overview.js';

start([overview, flame]);
