# `growboost serve`, with no PyTorch. It writes nothing, so it runs with --read-only. See docs/server.md.

FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/growboost && /opt/growboost/bin/pip install --no-cache-dir '/source[cpu,server]'

FROM python:3.11-slim
COPY --from=build /opt/growboost /opt/growboost
ENV PATH=/opt/growboost/bin:$PATH
USER 65534:65534
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "from urllib.request import ProxyHandler, build_opener; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/v2/health/ready')"]
ENTRYPOINT ["growboost", "serve", "--host", "0.0.0.0"]
CMD ["/models/model.onnx"]
