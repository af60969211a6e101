import { render } from 'preact';
import { messageOf } from '../core/errors';
import { App } from './app';
import { startLive } from './data/live';
import { followUser } from './data/personal';
import { finishSignIn } from './data/session';
import { startRouter } from './router';
import { applyTheme } from './ui/theme';

applyTheme();
const problem = await finishSignIn().then(() => undefined, messageOf);
startRouter();
followUser();
startLive();
render(<App problem={problem} />, document.body.appendChild(document.createElement('div')));
