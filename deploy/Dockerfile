# From the repository's root: docker build -f deploy/Dockerfile -t auc-monitor:0.3.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY monitor monitor
RUN python -m venv --without-pip /opt/auc-monitor \
 && pip --python /opt/auc-monitor/bin/python install --no-cache-dir -c constraints.txt \
    '.[avro,msk,protobuf,s3,xlsx]'

FROM python:3.11-slim
COPY --from=build /opt/auc-monitor /opt/auc-monitor
RUN install -d -o 10001 -g 10001 /var/lib/auc-monitor
ENV PATH=/opt/auc-monitor/bin:$PATH
USER 10001:10001
# The default state_dir is ./state, so this is where the volume goes.
WORKDIR /var/lib/auc-monitor
EXPOSE 9630
ENTRYPOINT ["auc-monitor"]
CMD ["run", "--config", "/etc/auc-monitor/config.yaml"]
