# Needs the secret `earmark`, with the keys `database-url` and `admin-token`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: earmark
  namespace: earmark
spec:
  replicas: 1
  # A new server is not ready while the old one leads, so a rolling update would wait for ever.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: earmark
  template:
    metadata:
      labels:
        app.kubernetes.io/name: earmark
    spec:
      serviceAccountName: earmark
      priorityClassName: earmark-server
      # The service's links would set variables that begin like earmark's own settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: earmark
          env:
            - {name: EARMARK_LISTEN, value: "0.0.0.0:7400"}
            - {name: EARMARK_NO_WORKER, value: "true"}
            - {name: EARMARK_TRUSTED_NETWORK, value: "true"}
            - name: EARMARK_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: earmark, key: database-url}
          ports:
            - {name: http, containerPort: 7400}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/earmark}
            - {name: secret, mountPath: /var/lib/earmark/admin-token, subPath: admin-token}
      volumes:
        - name: data
          emptyDir: {}
        - name: secret
          secret: {secretName: earmark, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: earmark
  namespace: earmark
spec:
  selector:
    app.kubernetes.io/name: earmark
  ports:
    - {name: http, port: 7400, targetPort: http}
