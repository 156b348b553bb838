apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xbucketapps.platform.example.com
spec:
  group: platform.example.com
  names: {kind: XBucketApp, plural: xbucketapps}
  claimNames: {kind: BucketApp, plural: bucketapps}
  versions:
    - name: v1alpha1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          description: A workload with an S3 bucket of its own.
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image:
                  description: The workload. It gets BUCKET_NAME and AWS_REGION, and a role that may use the bucket.
                  type: string
                region:
                  type: string
                  default: eu-west-1
            status:
              type: object
              properties:
                bucketArn: {type: string}
                policyArn: {type: string}
                roleArn: {type: string}
                roleName: {type: string}
