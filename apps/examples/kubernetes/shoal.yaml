# Three servers on an etcd that you already run. docs/engines.md says what to set first.
apiVersion: v1
kind: Service
metadata:
  name: shoal
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: shoal
  ports:
    - name: shoal
      port: 7600
    - name: metrics
      port: 9100
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shoal
spec:
  # One fewer than --replicas.
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: shoal
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shoal
spec:
  serviceName: shoal
  replicas: 3
  # No server is ready alone, so they cannot start in turn.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: shoal
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shoal
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 7600
        fsGroup: 7600
        seccompProfile:
          type: RuntimeDefault
      affinity:
        # Two servers on one machine could hold both replicas of a partition.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: shoal
      containers:
        - name: shoal
          image: shoal
          args:
            - serve
            - --data=/data/shoal
            - --listen=0.0.0.0:7600
            - --advertise=$(POD).shoal.$(NAMESPACE).svc:7600
            - --metrics=0.0.0.0:9100
            - --tls=/tls
            - --etcd=https://etcd:2379
            - --etcd-tls=/etcd-tls
            - --name=$(NAMESPACE)
            - --replicas=2
            # Long enough for a pod to be moved to another machine with its volume.
            - --repair-delay=300
            # Kubernetes would start it again, and it would join again.
            - --stay-when-drained
          env:
            - name: POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: shoal
              containerPort: 7600
            - name: metrics
              containerPort: 9100
          # It listens once it has read its log.
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "4"
              memory: 16Gi
            limits:
              memory: 16Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tls
              mountPath: /tls
              readOnly: true
            - name: etcd-tls
              mountPath: /etcd-tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: shoal-tls
        - name: etcd-tls
          secret:
            secretName: shoal-etcd-tls
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 100Gi
