// Package browser runs the TypeScript library and the example page in Chromium, against a dev cluster.
// Its tests have the build tag "check".
package browser
