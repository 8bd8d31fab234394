import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  plugins: [react()],
  // A proxy may put the console under any prefix. The backend points each page's `./` at the root.
  base: './',
  build: {
    // The Content-Security-Policy takes no font or script from a data: URL.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    rollupOptions: { input: ['index.html', 'api.html'] },
  },
  server: { proxy: process.env.SEALTRAIL_URL ? { '/api/': process.env.SEALTRAIL_URL } : {} },
});
