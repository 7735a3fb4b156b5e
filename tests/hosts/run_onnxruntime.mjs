// Score each case of a JSON file with onnxruntime-node, and print its version and the flattened outputs.
import { readFileSync } from "node:fs";
import ort from "onnxruntime-node";

const results = [];
for (const { path, inputs } of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
  const feed = {};
  for (const { name, type, data, shape } of inputs) {
    feed[name] = new ort.Tensor(type, type === "string" ? data : data.map(Number), shape);
  }
  const outputs = Object.entries(await (await ort.InferenceSession.create(path)).run(feed));
  const plain = ({ type, data }) => Array.from(data, type === "string" ? String : Number);
  results.push(Object.fromEntries(outputs.map(([name, tensor]) => [name, plain(tensor)])));
}
console.log(JSON.stringify({ version: ort.env.versions.node, results }));
