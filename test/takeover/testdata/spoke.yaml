# As provider-kubernetes writes without server-side apply.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lunch
  namespace: default
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","data":{"from":"office","text":"at noon"},"kind":"ConfigMap","metadata":{"name":"lunch","namespace":"default"}}'
  managedFields:
    - manager: crossplane-kubernetes-provider
      operation: Update
      apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {.: {}, f:from: {}, f:text: {}}
        f:metadata: {f:annotations: {.: {}, f:kubectl.kubernetes.io/last-applied-configuration: {}}}
data: {from: office, text: at noon}
