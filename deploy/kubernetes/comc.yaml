# Two replicas of one share, each on an SGX host of its own. NEVER APPLIED: it is only linted. It needs Intel's SGX
# device plugin with its admission webhook, and a storage class `local` whose volumes stay on their node, because
# sealed state opens on one processor only. A cluster's administrator can reach all its nodes, so each custodian
# applies this in a cluster of their own.
#
#   kubectl label node HOST_A HOST_B sealtrail/share=1
#   export IMAGE=... SHARE=1 PROVISIONER=... CUSTODIAN=... SGX_GROUP=... SGX_PRV_GROUP=...
#   envsubst '$IMAGE $SHARE $PROVISIONER $CUSTODIAN $SGX_GROUP $SGX_PRV_GROUP' < comc.yaml | kubectl apply --filename -
#   kubectl exec -i comc-1-0 -- sealtrail comc admit --dir comc --custodian-key /dev/stdin CALLER < custodian.key
#
# Callers name one replica, such as comc-1-0.comc-1:7400. From another cluster, give each pod an address of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: comc-${SHARE}
spec:
  serviceName: comc-${SHARE}
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels { app.kubernetes.io/name: sealtrail-comc, sealtrail/share: "${SHARE}" }
  template:
    metadata:
      labels: *labels
      annotations:
        # The webhook then gives this container /dev/sgx_provision, for quotes.
        sgx.intel.com/quote-provider: comc
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A node's label has one value, so no host ever holds two shares.
      nodeSelector: { sealtrail/share: "${SHARE}" }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: sealtrail-comc }
      # The pod's own first process then passes for init, and the ComC ends at SIGTERM.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        fsGroup: 10440
        fsGroupChangePolicy: OnRootMismatch
        supplementalGroups:
          - ${SGX_GROUP}
          - ${SGX_PRV_GROUP}
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: comc
          image: ${IMAGE}
          command: [sh, -ec]
          args:
            - |
              test -e comc/comc.json || sealtrail comc init --dir comc --name "$(uname -n)" \
                  --share ${SHARE} --provisioner ${PROVISIONER} --custodian ${CUSTODIAN}
              exec sealtrail comc serve --dir comc --listen 0.0.0.0:7400
          ports:
            - { name: comc, containerPort: 7400 }
          readinessProbe:
            tcpSocket: { port: comc }
          resources:
            requests: { cpu: "1", memory: 256Mi }
            # The enclave's heap is 240 MiB. The webhook adds sgx.intel.com/enclave.
            limits: { memory: 1Gi, sgx.intel.com/epc: 272Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/sealtrail }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        storageClassName: local
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: comc-${SHARE}
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: sealtrail-comc, sealtrail/share: "${SHARE}" }
  ports:
    - { name: comc, port: 7400, targetPort: comc }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: comc-${SHARE}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: sealtrail-comc, sealtrail/share: "${SHARE}" }
