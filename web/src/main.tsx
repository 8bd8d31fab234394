import '@fontsource-variable/inter';
import '@fontsource-variable/jetbrains-mono';
import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { BrowserRouter } from 'react-router';
import { queries } from './api/client';
import { App } from './shell/App';
import { ROOT } from './lib/root';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/device.css';
import './styles/pages.css';
import './styles/phone.css';

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      {/* Fields are bound to the URL, and would lose keystrokes if it changed in a transition. */}
      <BrowserRouter basename={ROOT} useTransitions={false}>
        <App />
      </BrowserRouter>
    </QueryClientProvider>
  </StrictMode>,
);
