// Keeps each document in a file.
var builder = WebApplication.CreateBuilder(args);
builder.Logging.AddFilter("Microsoft.AspNetCore", LogLevel.Warning);
var app = builder.Build();

app.MapPut("/{name:int}", async (int name, Stream body) =>
{
    await using var file = File.Create($"/data/document-{name}");
    await body.CopyToAsync(file);
    file.Flush(flushToDisk: true);
});
app.MapGet("/{name:int}", async (int name) =>
    await File.ReadAllTextAsync($"/data/document-{name}") + "\n");

app.Run();
