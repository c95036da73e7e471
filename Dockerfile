FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/duely
WORKDIR /source
COPY deploy/requirements.txt .
RUN /opt/duely/bin/pip install --no-cache-dir --require-hashes -r requirements.txt
COPY . .
RUN /opt/duely/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 duely
COPY --from=build /opt/duely /opt/duely
ENV PATH=/opt/duely/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/duely
ENTRYPOINT ["duely"]
CMD ["worker"]
