// Prints the first task's grid in a zipped TASKDATA as GeoJSON.
const { ISOXMLManager } = require("isoxml");

const manager = new ISOXMLManager();
manager.parseISOXMLFile(new Uint8Array(require("fs").readFileSync(process.argv[2])), "application/zip").then(() => {
  console.log(JSON.stringify(manager.rootElement.attributes.Task[0].attributes.Grid[0].toGeoJSON(["0001"])));
});
