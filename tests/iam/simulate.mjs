// Reads {policy, requests} on standard input, and prints the simulator's verdict on each request.
import { readFileSync } from "node:fs";
import { runSimulation } from "@cloud-copilot/iam-simulate";

const { policy, requests } = JSON.parse(readFileSync(0, "utf8"));
const verdicts = [];
for (const { action, resource, context } of requests) {
  const response = await runSimulation(
    {
      identityPolicies: [{ name: "role", policy }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      request: {
        action,
        principal: "arn:aws:iam::123456789012:role/tagheir",
        resource: { accountId: "123456789012", resource },
        contextVariables: context,
      },
    },
    {},
  );
  verdicts.push(response.overallResult ?? JSON.stringify(response.errors));
}
console.log(JSON.stringify(verdicts));
