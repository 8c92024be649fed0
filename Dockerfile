FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.releaseVersion=$VERSION" -o /out/tasklog ./cmd/tasklog

# Alpine brings the public certificate authorities, and wget for the health check.
FROM alpine:3.22
RUN adduser -D -u 10001 tasklog
COPY --from=build /out/tasklog /usr/local/bin/tasklog
USER 10001
EXPOSE 8080
ENTRYPOINT ["tasklog"]
CMD ["serve"]
