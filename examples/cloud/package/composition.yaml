# On the hub: a bucket, a role, a policy and its attachment. On the spoke: a workload that takes the
# role, and a copy of the bucket's connection secret. A resource that needs another's ARN waits for
# it to reach the composite's status.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: bucket-app
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: XBucketApp}
  mode: Pipeline
  pipeline:
    - step: render
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        environment:
          patches:
            - type: CombineFromComposite
              combine:
                variables: [{fromFieldPath: spec.claimRef.namespace}, {fromFieldPath: spec.claimRef.name}]
                strategy: string
                string: {fmt: "%s-%s"}
              toFieldPath: namespace
        patchSets:
          - name: in-namespace
            patches:
              - type: FromEnvironmentFieldPath
                fromFieldPath: namespace
                toFieldPath: spec.forProvider.manifest.metadata.namespace
        resources:
          - name: bucket
            base:
              apiVersion: s3.aws.crossplane.io/v1beta1
              kind: Bucket
              spec:
                deletionPolicy: Orphan # The data outlives the claim.
                providerConfigRef: {name: aws}
                forProvider:
                  objectOwnership: BucketOwnerEnforced
                  publicAccessBlockConfiguration:
                    {blockPublicAcls: true, blockPublicPolicy: true, ignorePublicAcls: true, restrictPublicBuckets: true}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.locationConstraint}
              - {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.writeConnectionSecretToRef.namespace}
              - fromFieldPath: metadata.name
                toFieldPath: spec.writeConnectionSecretToRef.name
                transforms: &secret-name
                  - {type: string, string: {type: Format, fmt: "%s-bucket"}}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.arn, toFieldPath: status.bucketArn}

          - name: role
            base:
              apiVersion: iam.aws.crossplane.io/v1beta1
              kind: Role
              spec:
                providerConfigRef: {name: aws}
            patches:
              - type: CombineFromEnvironment
                policy: {fromFieldPath: Required}
                combine:
                  variables: [{fromFieldPath: aws.account}, {fromFieldPath: aws.oidcProvider}, {fromFieldPath: namespace}]
                  strategy: string
                  string:
                    fmt: |
                      {"Version": "2012-10-17", "Statement": [{
                        "Effect": "Allow",
                        "Action": "sts:AssumeRoleWithWebIdentity",
                        "Principal": {"Federated": "arn:aws:iam::%[1]s:oidc-provider/%[2]s"},
                        "Condition": {"StringEquals": {
                          "%[2]s:aud": "sts.amazonaws.com",
                          "%[2]s:sub": "system:serviceaccount:%[3]s:app"}}}]}
                toFieldPath: spec.forProvider.assumeRolePolicyDocument
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.arn, toFieldPath: status.roleArn}
              - type: ToCompositeFieldPath
                fromFieldPath: metadata.annotations[crossplane.io/external-name]
                toFieldPath: status.roleName

          - name: policy
            base:
              apiVersion: iam.aws.crossplane.io/v1beta1
              kind: Policy
              spec:
                providerConfigRef: {name: aws}
            patches:
              - {fromFieldPath: metadata.name, toFieldPath: spec.forProvider.name}
              - fromFieldPath: status.bucketArn
                policy: {fromFieldPath: Required}
                transforms:
                  - type: string
                    string:
                      type: Format
                      fmt: |
                        {"Version": "2012-10-17", "Statement": [{
                          "Effect": "Allow",
                          "Action": ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"],
                          "Resource": ["%[1]s", "%[1]s/*"]}]}
                toFieldPath: spec.forProvider.document
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.arn, toFieldPath: status.policyArn}

          - name: attachment
            base:
              apiVersion: iam.aws.crossplane.io/v1beta1
              kind: RolePolicyAttachment
              spec:
                providerConfigRef: {name: aws}
            patches:
              - {fromFieldPath: status.roleName, toFieldPath: spec.forProvider.roleName, policy: {fromFieldPath: Required}}
              - {fromFieldPath: status.policyArn, toFieldPath: spec.forProvider.policyArn, policy: {fromFieldPath: Required}}

          - name: namespace
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest: {apiVersion: v1, kind: Namespace}
            patches:
              - {type: FromEnvironmentFieldPath, fromFieldPath: namespace, toFieldPath: spec.forProvider.manifest.metadata.name}

          - name: account
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}
              - fromFieldPath: status.roleArn
                policy: {fromFieldPath: Required}
                toFieldPath: spec.forProvider.manifest.metadata.annotations[eks.amazonaws.com/role-arn]

          # The values pass from the hub's Secret to the spoke's, and are never written into the Object.
          - name: connection
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                references:
                  - patchesFrom: {apiVersion: v1, kind: Secret, fieldPath: data}
                    toFieldPath: data
                forProvider:
                  manifest: {apiVersion: v1, kind: Secret, metadata: {name: bucket}}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}
              - {fromFieldPath: spec.claimRef.namespace, toFieldPath: "spec.references[0].patchesFrom.namespace"}
              - {fromFieldPath: metadata.name, toFieldPath: "spec.references[0].patchesFrom.name", transforms: *secret-name}

          - name: workload
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest:
                    apiVersion: apps/v1
                    kind: Deployment
                    metadata: {name: app}
                    spec:
                      selector:
                        matchLabels: {app.kubernetes.io/name: app}
                      template:
                        metadata:
                          labels: {app.kubernetes.io/name: app}
                        spec:
                          serviceAccountName: app
                          containers:
                            - name: app
                              env:
                                - {name: BUCKET_NAME, valueFrom: {secretKeyRef: {name: bucket, key: endpoint}}}
                                - {name: AWS_REGION, valueFrom: {secretKeyRef: {name: bucket, key: region}}}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}
              - {fromFieldPath: spec.image, toFieldPath: "spec.forProvider.manifest.spec.template.spec.containers[0].image"}
              # Pods get their role when they are made, so the workload waits for it.
              - fromFieldPath: status.roleArn
                policy: {fromFieldPath: Required}
                toFieldPath: spec.forProvider.manifest.spec.template.metadata.annotations[platform.example.com/role-arn]
