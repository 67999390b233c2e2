"""Connections that fail, drop or take too long."""

from pytest_error_triage.classify.rules.spec import RuleSpec
from pytest_error_triage.model import ErrorType

#: A parser says where in its input it ran out.
_NOT_IN_SOURCE = r"(?! (in|inside|within|while (pars|scan)\w+|at (line|column|offset|…)))"
#: Go says "unexpected EOF" of a file that ends too soon, as it does of a download.
_IN_TRANSFER = (
    r"(?![^\n]*(pars(e|ing)|template|syntax|unmarshal|request body))"
    r"(?=[^\n]*\b(response|body|download|http|tcp|tls|pull|push|fetch|upload|stream|conn|request"
    r"|layer|blob|registry|g?rpc|server|remote|receive|socket|go: ))"
)

SPECS = (
    RuleSpec(
        "connection-refused",
        ErrorType.TRANSIENT,
        "connection refused",
        "Start the service on {endpoint}. | Start the service that {code} connects to.",
        types="ConnectionRefusedError",
        codes="ECONNREFUSED WinError:10061 WinError:1225 Errno:111 ERR_CONNECTION_REFUSED"
        " ConnectionRefused",
        says=r"connection (was )?refused|actively refused|Connect call failed"
        r"|refused the (network )?conn|积极拒绝|拒绝连接|连接被拒绝|拒絕連線|接続(が|を)拒否"
        r"|拒否されたため、接続|connection to the server \S{1,300} was refused"
        r"|Connection to \S{1,300} refused"
        r"|連線被拒",
    ),
    RuleSpec(
        "connection-reset",
        ErrorType.TRANSIENT,
        "connection reset",
        "Find out why {service} drops the connection from {code}.",
        types="ConnectionResetError ConnectionAbortedError BrokenPipeError RemoteDisconnected"
        " ServerDisconnectedError SSLEOFError SSLZeroReturnError ConnectionClosedError"
        " NoHttpResponseException SMTPServerDisconnected StreamLostError ConnectionLost"
        " ConnectionDoesNotExistError",
        codes="ECONNRESET ECONNABORTED EPIPE ENETRESET WinError:10053 WinError:10054 WinError:64"
        " WinError:109 Errno:104 ERR_CONNECTION_RESET ERR_CONNECTION_CLOSED ERR_EMPTY_RESPONSE"
        " ERR_CONNECTION_ABORTED UND_ERR_SOCKET UNEXPECTED_EOF_WHILE_READING ConnectionReset"
        " NS_ERROR_NET_RESET ERR_HTTP2_PING_FAILED ERR_SOCKET_NOT_CONNECTED"
        " PROTOCOL_CONNECTION_LOST ORA:03113 ORA:03135 curl:52 curl:56"
        " NS_ERROR_NET_INTERRUPT MongoDB:9001 curl:16 curl:55 curl:92 NGHTTP2_REFUSED_STREAM"
        " NGHTTP2_INTERNAL_ERROR ERR_HTTP2_GOAWAY_SESSION ERR_HTTP2_SERVER_REFUSED_STREAM",
        says=r"reset by (remote |the )?peer|connection (was|has been) (reset|aborted|closed|lost)"
        r"|Connection aborted|broken pipe|forcibly closed|socket hang up|Remote end closed"
        r"|server (has )?(disconnected|closed the connection|gone away)|Lost connection to"
        r"|connection (closed|terminated|dropped) (by|unexpectedly|before|abruptly|prematurely)"
        r"|connection (unexpectedly|prematurely) closed|SSL SYSCALL error|SSL_ERROR_SYSCALL"
        r"|EOF occurred in violation|Empty reply from server|remote end hung up|other side closed"
        r"|caused connection abort|transport is closing|\bGOAWAY\b|RST_STREAM"
        r"|network socket disconn|Error reading SSH protocol banner|Remote host (terminated|closed)"
        r"|client connection lost|Communications link failure"
        r"|connection was non-properly terminated|SocketException: Conn"
        r"|\b(Get|Post|Put|Head|Patch|Delete) \S{1,9}: (unexpected )?EOF|server closed idle conn"
        r"|强迫关闭|中止了一个已建立的连接|连接被(对方|对端)?重[置设]|连接(已|被)?(断开|中断)"
        r"|断开的管道|強制的に切断|接続が(リセット|切断|切れ|中止)"
        r"|Failure when receiving data from the peer|unexpected eof while reading|GnuTLS recv error"
        r"|connection has been closed|connection (is )?(reset|closed) by|连接(被意外|已经?)关闭"
        r"|远程主机关闭|stream (disconnected|closed|ended) (before|unexpectedly)"
        r"|I/O error occurred while sending to|connection \S{1,12} to \S{1,300} closed"
        r"|BadStatusLine\W{1,4}(''|$)|failed to respond"
        r"|SysCallError\(-?\d+, |\[mysql\][^\n]{0,60}EOF"
        r"|HTTP/?2 framing layer|refused stream|(server|peer) (reset|refused) the stream"
        r"|stream \d+ (was )?reset|<StreamReset stream_id"
        r"|stream error received: unexpected internal"
        rf"|\bEOF detected{_NOT_IN_SOURCE}"
        r"|end of file from server|peer shut down|stream (was )?reset|REFUSED_STREAM"
        r"|(read|write) error on connection|data (from|to) the transport connection(?!: An attempt)"
        r"|(強制|强制|强行)(關閉|关闭)|接続が[^\n。]{0,30}(中止|切断|閉じられ)"
        r"|連線[^\n。]{0,6}(中止|中斷)"
        r"|(host|network|broker) (closed|forced) (the )?connection|connection force closed"
        r"|header parser received no bytes|error (dialing backend|reading from server): EOF"
        r"|missed heartbeats|接続が相手からリセット|パイプ(は終了|が切断)"
        r"|ネットワーク名は利用できません|网络名不再可用|远端意外挂断"
        r"|Prematurely reached end of stream|Stream closed with error code|got 0 bytes at EOF"
        r"|SSL SYSCALL ?(エラー|错误)|接続が意図せず|接続を(中断|失い)|連線被對方重設|管線損壞"
        r"|连接被[^\n。]{1,8}(重置|关闭)|连接(已经?)?丢失|接続が失われ",
        general_types="ConnectionClosed http*.ReadError http*.WriteError RemoteProtocolError"
        " BadStatusLine *DisconnectedError *ConnectionLost* SocketException SocketError"
        " DisconnectException DisconnectionError"
        " *ConnectionLossException MongoSocket*Exception",
        general_codes="MySQL:2006 MySQL:2013 MySQL:2055 SQLSTATE:08003 SQLSTATE:08006"
        " SQLSTATE:08S01",
        keywords=r"connection reset|连接重置|connection (closed|lost|dropped)|socket closed"
        r"|(bad|invalid) connection\b(?! \w)|\blost (the )?connection|peer (closed|disconnected)"
        r"|\b(connection|socket)\b( \S{1,60}){0,3} (reset|dropped|lost|aborted|broken|interrupted"
        r"|severed|terminated|disconnected)\b"
        r"|closed the connection|network aborted|WebSocket (is|was) closed before"
        r"|\bConnectionLoss\b",
        unless=r"invalid (HTTP method|method encountered)",
    ),
    RuleSpec(
        "response-truncated",
        ErrorType.TRANSIENT,
        "response was cut short",
        "Find out why {service} ends its response to {code} early.",
        types="IncompleteRead IncompleteReadError ChunkedEncodingError ContentTooShortError"
        " ResponseStreamingError InvalidChunkLength IncompleteDownloadError",
        codes="IncompleteRead ERR_INCOMPLETE_CHUNKED_ENCODING ERR_STREAM_PREMATURE_CLOSE curl:18"
        " IncompleteBody IncompleteMessage",
        says=r"Response payload is not completed|incomplete chunked read|Response ended prematurely"
        r"|without sending complete message body|transfer closed with|Connection broken"
        rf"|\bearly EOF{_NOT_IN_SOURCE}"
        r"|Premature (close(?! of)|end of (Content-Length|chunk))|unexpected disconnect"
        rf"|(?<!found )unexpected end of stream{_NOT_IN_SOURCE}"
        r"|was not closed cleanly|retrieval incomplete"
        r"|stream error: stream …"
        r"|\d bytes read, \d+ more expected|(downloaded|received) \d+ bytes, expected \d"
        r"|RPC failed; (curl |result=)(18|52|55|56|92)\b|bytes of body are still expected"
        r"|not enough bytes were received|file should be of size \d+ but has size"
        r"|过早的文件结束符"
        r"|Mirror sync in progress|Not enough data (to|for) satisfy",
        general_types="ClientPayloadError urllib3.ProtocolError",
        keywords=rf"^{_IN_TRANSFER}[^\n]*: unexpected EOF$|truncated response"
        r"|retries exceeded: EOF$",
    ),
    RuleSpec(
        "dns-temporary",
        ErrorType.TRANSIENT,
        "temporary DNS failure",
        "Check that the machine's DNS server can resolve {service}.",
        codes="EAI_AGAIN WinError:11002 Errno:-3",
        says=r"Temporary failure (in name resolution|resolving)|server misbehaving|\bSERVFAIL\b"
        r"|解析名稱時發生暫時性"
        r"|域名解析(暂时|出现暂时性)|名前解決[^\n。]{0,4}一時的",
    ),
    RuleSpec(
        "timeout",
        ErrorType.TRANSIENT,
        "timed out (HTTP {status}) | timed out",
        "Find out why {endpoint} is slow to answer, or allow more time."
        " | Find out what {code} waits for, or allow more time.",
        types="builtins.TimeoutError asyncio.TimeoutError concurrent.TimeoutError socket.timeout"
        " requests.Timeout httpx.TimeoutException ReadTimeout ConnectTimeout WriteTimeout"
        " ReadTimeoutError TimeoutExpired SocketTimeoutException DeadlineExceeded"
        " DeadlineExceededException ExecutionTimeout NetworkTimeout",
        codes="ETIMEDOUT ESOCKETTIMEDOUT WinError:10060 WinError:121 Errno:110 ERR_TIMED_OUT"
        " ERR_CONNECTION_TIMED_OUT UND_ERR_CONNECT_TIMEOUT UND_ERR_HEADERS_TIMEOUT"
        " DEADLINE_EXCEEDED"
        " DeadlineExceeded RequestTimeout RequestTimeoutException MaxTimeMSExpired MySQL:3024"
        " ORA:12170 curl:28 MongoDB:89 MongoDB:262"
        " _TIMED_OUT _MSG_TIMED_OUT REQUEST_TIMED_OUT SQLSTATE:HYT00",
        says=r"\b(connection|connect|read|write|operation|request|handshake"
        r"|socket) (has )?timed out"
        r"|(i/o|handshake|statement|lock) timeout\b(?! (must|value|of|is))"
        r"|deadline (exceeded|has elapsed)|timed out (after [\d.]+ ?[a-z]|waiting|while|in \d)"
        r"|Timeout (was reached|expired|exceeded|awaiting)"
        r"|timeout (of )?[\d.]+ ?\w{0,7} (exceeded|reached|expired)|Exceeded timeout of"
        r"|Timeout (reading from|connecting to|writing to|while|waiting)|did not properly respond"
        r"|was not invoked within the|Client\.Timeout exceeded|没有正确答复|(请求|读取|响应)超时"
        r"|正しく応答しなかった|タイム ?アウトしました|\bElapsed\(\(\)\)"
        r"|(upstream|gateway) (request )?time-?out|within the specified time|信号灯超时"
        r"|could not be completed in time|took too long to (respond|answer)"
        r"|Timeout of \d+ seconds elapsing"
        r"|(did not|failed to) (respond|finish|complete) (with)?in \d"
        r"|Deadline of [\d.]+s exceeded|canceled while waiting for connection|query_wait_timeout$"
        r"|連線超過時間"
        r"|時間内に(完了|応答)しません",
        status=(408, 504, 522, 524, 598, 599),
        general_types="*Timeout *TimeoutError *TimeoutException *TimedOut *TimedOutError"
        " *TimedOutException *TimeLimitExceeded",
        general_codes="exit:124 TimedOut *TimedOut *_TIMED_OUT",
        keywords=r"(?<![\w.-])(?<!set )(?<!default )(?<!no )(?<!setting )(?<!parse )(?<!support )"
        r"time-?out\b(?![=(.-]\S| ?[:=] ?(\d|None)| (value|param|arg|option|"
        r"setting|field|config|propert|attribute|key|header|module|is|was set|to|not|already|为"
        r"|必须))|\btimed[ -]out|超时(?!时间|参数|设置|配置|值)|逾時"
        r"|タイム ?アウト(?!の?(値|設定|時間))"
        r"|(did not|didn't|is not) respond(?! to ('|method))|no response from",
    ),
    RuleSpec(
        "unreachable",
        ErrorType.TRANSIENT,
        "cannot reach the service",
        "Check that {service} is running, and that {code} can reach it.",
        types="NoRouteToHostException",
        codes="ENETUNREACH EHOSTUNREACH ENETDOWN EHOSTDOWN WinError:10051 WinError:10065"
        " ERR_NETWORK_CHANGED ERR_INTERNET_DISCONNECTED ERR_ADDRESS_UNREACHABLE ORA:12541"
        " HostUnreachable IDPCommunicationError MongoDB:6 MongoDB:7",
        says=r"Network is (unreachable|down)|No route to host|Host is (unreachable|down)"
        r"|网络不可达|ネットワークに(届き|到達でき)ません"
        r"|没有到主机的路由|ホストへの経路がありません|到達できない(ホスト|ネットワーク)"
        r"|(ネットワーク|ホスト)が落ちて|网络已关闭|無法接觸網路|通往該主機的路由"
        r"|run out of available brokers"
        r"|Broker may not be available",
        general_types="*ConnectionError *ConnectError *ConnectException *ConnectionException"
        " ClientConnectorError ConnectionBad"
        " ConnectionFailure AutoReconnect NetworkError ClientOSError ProxyError ServiceRequestError"
        " ServiceResponseError NoValidConnectionsError CommunicationsException"
        " *NetworkError MaxRetriesPerRequestError"
        " NoNodeAvailableException NoShardAvailableActionException RedisClusterUnreachableError"
        " kafka.NetworkException kafka.NetworkExceptionError",
        general_codes="MySQL:2002 MySQL:2003 SQLSTATE:08000 SQLSTATE:08001 curl:7 _TRANSPORT",
        keywords=r"(could not|couldn't|cannot|can't|unable to|failed to)"
        r" (connect|reach)\b(?! (signal|slot|layer|input|output|pin|edge|vertex|end of|state))"
        r"|Failed to establish a new connection|fetch failed(?! to)"
        r"|Failed to fetch(?! (column|row|field|attribute|key|value))"
        r"|connection (error|fail(ed|ure))|network error|All connection attempts failed"
        r"|Can't reach database server|Broker transport failure|无法连接|连接失败|网络(错误|异常)"
        r"|接続(できません|に失敗)|ネットワークエラー|error sending request"
        r"|(?<!code)(?<!statement)(?<!branch)(?<!state)(?<!block) is unreachable(?! from)"
        r"|network (request )?fail|(could not|unable to|failed to) (create|establish|obtain|open)"
        r" (an? |the )?(\w+ )?connection\b(?! (string|url|option))|(连接"
        r"|連線)[^\n。]{0,12}(失败|失敗)"
        r"|通信(エラー|に失敗)|応答(しません|がありません)|无响应|未响应"
        r"|网络(不稳定|波动)"
        r"|\bconnection\b[^\n]{0,60} could not be (established|made)"
        r"|接続を確立できません",
    ),
)
