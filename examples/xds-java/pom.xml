<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>xds-java</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.envoyproxy.controlplane</groupId>
      <artifactId>server</artifactId>
      <version>1.0.49</version>
    </dependency>
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-netty</artifactId>
      <version>1.62.2</version>
    </dependency>
  </dependencies>
</project>
