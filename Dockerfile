FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git among the files, "viewd version" tells the tag or the commit.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-w -o /image/bin/viewd ./cmd/viewd \
    && install -d -o 65532 -g 65532 /image/data \
    && install -d -m 1777 /image/tmp \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image/ /
ENV PATH=/bin
USER 65532:65532
VOLUME /data
EXPOSE 7480
ENTRYPOINT ["viewd"]
CMD ["serve", "--listen", ":7480", "--data", "/data"]
