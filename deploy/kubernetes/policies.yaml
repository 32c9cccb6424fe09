# Keeps everyone but the tenants off the class, and the tenants behind their gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: earmark
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: outranks-borrowers
      expression: object.spec.?priority.orValue(0) >= 999999999
  variables:
    - name: isNew
      expression: request.operation == 'CREATE'
    - name: class
      expression: object.spec.priorityClassName
    - name: labels
      expression: namespaceObject.metadata.?labels.orValue({})
    - name: isTenant
      expression: "'earmark/tenant' in variables.labels"
    - name: isGated
      expression: object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'earmark/slot')
    - name: wasGated
      expression: oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'earmark/slot')
    - name: isEarmark
      expression: >-
        authorizer.group('scheduling.k8s.io').resource('priorityclasses').name('earmark')
        .check('ration').allowed()
    # The agents of nodes must keep working in whichever namespace they were installed.
    - name: isSystem
      expression: >-
        request.namespace == 'kube-system' || 'earmark/system' in variables.labels
        || 'system:nodes' in request.userInfo.groups
        || (!variables.isTenant
          && request.userInfo.username == 'system:serviceaccount:kube-system:daemon-set-controller')
  validations:
    - expression: "!variables.isNew || variables.class != 'earmark' || variables.isTenant"
      message: the class earmark is for namespaces with the label earmark/tenant
      reason: Forbidden
    - expression: "!variables.isNew || variables.class != 'earmark' || variables.isGated"
      message: "a pod of the class earmark needs schedulingGates: [{name: earmark/slot}]"
      reason: Forbidden
    - expression: variables.isNew || variables.isGated || !variables.wasGated || variables.isEarmark
      message: only earmark lifts the gate earmark/slot
      reason: Forbidden
    - expression: >-
        !variables.isNew || variables.class == 'earmark'
        || (variables.class == 'earmark-hold' ? variables.isEarmark : variables.isSystem)
      message: >-
        this priority could take reserved room, and is for kube-system and namespaces with the label
        earmark/system
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: earmark
spec:
  policyName: earmark
  validationActions: [Deny]
---
# The right to patch a workload is the right to run anything in its place. This takes that back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: earmark-limits
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, batch]
        apiVersions: [v1]
        resources: [pods, pods/eviction, resourcequotas, replicasets, statefulsets, jobs]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-earmark
      expression: request.userInfo.username == 'system:serviceaccount:earmark:earmark'
  variables:
    - name: resource
      expression: request.resource.resource
    - name: isUpdate
      expression: request.operation == 'UPDATE'
  validations:
    - expression: request.namespace != 'kube-system'
      message: earmark leaves kube-system alone
    - expression: variables.resource != 'resourcequotas' || request.name == 'earmark'
      message: earmark writes only its own quota
    - expression: >-
        !variables.isUpdate || variables.resource != 'pods'
        || (oldObject.spec.?priorityClassName.orValue('') == 'earmark'
          && has(oldObject.spec.schedulingGates)
          && object.spec.containers == oldObject.spec.containers
          && object.spec.?initContainers.orValue([]) == oldObject.spec.?initContainers.orValue([]))
      message: earmark only lifts the gates of pods of its class
    - expression: >-
        !variables.isUpdate || variables.resource in ['pods', 'resourcequotas']
        || (object.spec == oldObject.spec
          && object.spec.template.spec.?priorityClassName.orValue('') == 'earmark')
      message: earmark only annotates workloads of its class
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: earmark-limits
spec:
  policyName: earmark-limits
  validationActions: [Deny]
