// Reads {policy, requests, bucketPolicy?} on standard input, and prints the verdict on each request.
import { readFileSync } from "node:fs";
import { runSimulation } from "@cloud-copilot/iam-simulate";

const { policy, requests, bucketPolicy } = JSON.parse(readFileSync(0, "utf8"));
const verdicts = [];
for (const { action, resource, context, caller } of requests) {
  const response = await runSimulation(
    {
      identityPolicies: [{ name: "role", policy }],
      resourcePolicy: bucketPolicy,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      request: {
        action,
        principal: `arn:aws:iam::${caller ?? "123456789012"}:role/tagheir`,
        resource: { accountId: "123456789012", resource },
        contextVariables: context,
      },
    },
    {},
  );
  verdicts.push(response.overallResult ?? JSON.stringify(response.errors));
}
console.log(JSON.stringify(verdicts));
