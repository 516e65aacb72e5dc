FROM python:3.13-slim

WORKDIR /app
COPY . .
RUN grep -h == requirements*.txt > /tmp/pins \
    && pip install --no-cache-dir --constraint /tmp/pins --editable '.[mail,s3]' \
    && useradd --system switchboard && install -d -o switchboard -m 700 /data

USER switchboard
ENV SWITCHBOARD_DATA_DIR=/data SWITCHBOARD_LOG_FORMAT=json KF_RULE_CACHE_DIR=/data/rule-cache
EXPOSE 8000
ENTRYPOINT ["switchboard"]
CMD ["serve", "--host", "0.0.0.0"]
